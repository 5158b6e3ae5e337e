/* The derivatives of the predicted readings with respect to the free parameters. */
#pragma once

#include "energy/model/fit_state.h"

/* A response never has exactly the modelled shape. An echo moves a part of the response a little
 * earlier or later. Its parameter is that part, in standard deviations of its prior. */
#define ECHO_COUNT 16

/* The free parameters lie in this order: response, knots, echoes, columns. */
struct layout {
    size_t response_count, knot_count, first_column, count, echo_count;
};

/* A new matrix of readings x layout.count. The fit's predictions must be up to date. */
double *jacobian_of(struct fit *fit, struct layout layout);
