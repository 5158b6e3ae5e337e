/* The derivatives of the predicted readings with respect to the free parameters. */
#pragma once

#include "energy/model/fit_state.h"

/* The free parameters lie in this order: response, knots, columns. */
struct layout {
    size_t response_count, knot_count, first_column, count;
};

/* A new matrix of readings x layout.count. The fit's predictions must be up to date. */
double *jacobian_of(struct fit *fit, struct layout layout);
