/* The step response of a GPU's power, from repeated switches between two levels, with the sensor's
 * lag removed. */
#pragma once

#include "bench/analysis/lag.h"
#include "bench/stats/measurement.h"

struct edge {
    struct span before, after; /* the dwells: the times spent at the two levels */
};

struct transition {
    struct measurement before_w, after_w;
    struct measurement settling_s; /* until a tenth of the step is left */
    struct measurement extra_j;    /* beyond the cost of an instantaneous switch */
};

/* `lag_margin_s` is the margin of the sensor's mean lag. Needs at least two edges. */
struct transition transition_measure(const struct edge *edges, size_t count,
                                     const reading_vec *watts, struct lag lag, double lag_margin_s);
