/* Follows one GPU's SM clock through a recording, and adds up each account's clock and the time
 * that throttling cost it. docs/throttling.md has the method. It holds one window at a time. */
#pragma once

#include "attribute/sm_clock/clock_launch.h"
#include "attribute/sm_clock/clock_sums.h"
#include "base/hardware/reading.h"
#include "base/span.h"

struct clock_piece {
    struct span span;
    double mhz;
    /* In this window, several kernels often share all of a power reading's time. */
    bool interleaved;
    bool throttled;
};

struct clock_tracker_config {
    struct span range;         /* only the time inside it is added up */
    int64_t reading_period_ns; /* between the driver's samples of the clock */
    /* Optional: called in order of time, for each few milliseconds in which a launch ran. */
    void (*on_clock)(void *context, const struct clock_piece *piece);
    void *context;
};

typedef VEC(struct clock_sums) clock_sums_vec;

struct clock_tracker *clock_tracker_create(const struct clock_tracker_config *config);
void clock_tracker_free(struct clock_tracker *tracker);

/* Launches may come in any order. Each kind of reading must come in order of time. */
void clock_tracker_add_launch(struct clock_tracker *tracker, const struct clock_launch *launch);
void clock_tracker_add_reading(struct clock_tracker *tracker, struct reading mhz);
void clock_tracker_add_reasons(struct clock_tracker *tracker, struct reading throttle_bits);
/* A clock that was measured on the device. */
void clock_tracker_add_exact(struct clock_tracker *tracker, struct reading mhz);
/* Declares that everything that began before this time has been added. Returns the time before
 * which every launch has had its call of `on_clock`. */
int64_t clock_tracker_advance(struct clock_tracker *tracker, int64_t complete_until_ns);

/* The sums by account, which the tracker owns. The caller counts their `seconds`. */
const clock_sums_vec *clock_tracker_finish(struct clock_tracker *tracker);
