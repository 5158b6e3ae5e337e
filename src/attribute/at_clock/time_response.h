/* How the time of one class of launches changes with the SM clock, also beyond the clocks at which
 * it ran. Clocks are given as a `level`: the log of their ratio to the GPU's highest. */
#pragma once

#include <stdbool.h>

#include "attribute/sm_clock/duration_curve.h"

#define TIME_KNOTS 64
#define TIME_KNOT_STEP 0.02
#define LOWEST_LEVEL (-TIME_KNOT_STEP * (TIME_KNOTS - 1))

/* The estimate, and the two ends of its 95% interval. */
enum variant {
    VARIANT_LIKELY,
    VARIANT_LEAST, /* the time follows the clock as little as it may */
    VARIANT_MOST,
    VARIANT_COUNT
};

struct time_response {
    float factors[TIME_KNOTS][VARIANT_COUNT]; /* of the time at level 0, from there down */
    double low_level, high_level;             /* at which it ran; NaN if that showed nothing */
};

/* Counts durations that began at this time, in a curve whose x is the log of the clock in MHz. */
void time_response_add(duration_curve *curve, double mhz, double seconds, int64_t t_ns);
/* `on_multiprocessors` is false for work that they hardly limit, such as a copy to the host. */
struct time_response time_response_fit(const duration_curve *curve, double top_mhz,
                                       bool on_multiprocessors);
void time_response_at(const struct time_response *response, double level,
                      double factors[VARIANT_COUNT]);
bool time_response_covers(const struct time_response *response, double level);
