/* A second fit of a window, in which group g draws 1 + d_g times its classes' power above idle. */
#pragma once

#include "energy/model/fit_state.h"
#include "energy/origins/origin_groups.h"

/* The posterior of d, by group. Group 0 is the reference, so its d is 0. */
struct origin_factors {
    double *mean, *covariance;
};

/* `fit` is the window's ordinary fit. If one kernel keeps the GPU busy, that fit hardly sees the
 * response, so `with_rivals` averages over the others that may explain the groups. */
struct origin_factors origin_factors_fit(const struct origin_groups *groups,
                                         const struct window *window, const struct fit *fit,
                                         bool with_rivals);
void origin_factors_free(struct origin_factors *factors);
/* The cell's power above idle in that fit. */
double origin_cell_watts(const struct fit *fit, const struct cell *cell);
