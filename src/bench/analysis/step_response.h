/* What repeated switches from one level of power to another show, beyond the sensor's own lag. */
#pragma once

#include "bench/analysis/lag.h"
#include "bench/stats/measurement.h"

struct edge {
    struct span before, after; /* the two dwells */
};

struct transition {
    struct measurement before_w, after_w;
    struct measurement settling_s; /* until a tenth of the step is left */
    struct measurement extra_j;    /* beyond what a switch in no time would have cost */
};

/* `doubt_s` is the margin of the sensor's mean lag. It takes two edges or more. */
struct transition transition_measure(const struct edge *edges, size_t count,
                                     const reading_vec *watts, struct lag lag, double doubt_s);
