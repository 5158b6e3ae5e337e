/* A benchmark's recording, in memory. These are short. */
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
    VEC(struct board) boards; /* one for each sensor that was asked for, even if it was silent */
    span_vec launches;        /* by start; empty without CUPTI */
    int64_t begin_ns;
};

/* The sensors are given as the first members of its boards. */
bool capture_load(struct capture *capture, const char *folder, struct error *error);
/* Replaces its boards by one that has the sum of their power, and the first one's conditions. */
void capture_merge(struct capture *capture);
void capture_free(struct capture *capture);

/* The launches whose middles lie in a span. The result is a view, and must not be freed. */
span_vec capture_launches(const struct capture *capture, struct span span);
