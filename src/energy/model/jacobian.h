#pragma once

#include "energy/model/fit.h"

/* The free parameters lie in this order: response, knots, columns. */
struct layout {
    size_t response_count, knot_count, first_column, count;
};

/* A new matrix of how each reading depends on each free parameter: readings x layout.count. */
double *jacobian_of(struct fit *fit, struct layout layout);
