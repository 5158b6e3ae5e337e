/* The energy roofline of Choi, Bedard, Fowler and Vuduc (IPDPS 2013): joules = a * FLOP + b * bytes
 * + c * seconds. */
#pragma once

#include <stdbool.h>

#include "bench/stats/measurement.h"

/* The model's name in the results. */
#define MODEL_ROW "model"

enum term {
    TERM_FLOP,
    TERM_BYTE,
    TERM_SECOND,
    TERM_COUNT
};

extern const char *const term_metrics[TERM_COUNT];

struct roofline_point {
    double amounts[TERM_COUNT], joules;
    double held_out_error; /* set by the fit: the relative leave-one-out error */
};

struct roofline {
    struct measurement costs[TERM_COUNT]; /* in joules */
    double mean_error, worst_error;       /* on the points that were left out */
};

/* Minimises the squared relative errors. Returns false if there are too few points to validate the
 * fit. */
bool roofline_fit(struct roofline *model, struct roofline_point *points, size_t count);
double roofline_joules(const struct roofline *model, const double amounts[TERM_COUNT]);
