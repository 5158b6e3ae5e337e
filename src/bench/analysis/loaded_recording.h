/* A benchmark's recording, loaded whole into memory, since it is short. */
#pragma once

#include "base/error.h"
#include "bench/stats/time_series.h"

struct board {
    struct sensor_info info;
    enum channel best; /* the source of `watts` */
    double period_s;
    reading_vec watts;
    /* Power in watts and energy in joules; throttling as 0 or 1; the rest as recorded. */
    reading_vec channels[CHANNEL_COUNT];
};

struct capture {
    VEC(struct board) boards; /* one for each requested sensor, even one with no readings */
    span_vec launches;        /* by start; empty without CUPTI */
    int64_t begin_ns;
};

/* The caller first adds a board, with its `info`, for each sensor to load. */
bool capture_load(struct capture *capture, const char *folder, struct error *error);
/* Replaces the boards by one with the sum of their power, and the first one's other channels. */
void capture_merge(struct capture *capture);
void capture_free(struct capture *capture);

/* The launches whose middles lie in a span. The result is a view, and must not be freed. */
span_vec capture_launches(const struct capture *capture, struct span span);
