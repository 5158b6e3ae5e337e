/* Improves a fit, by Gauss-Newton steps on a robust loss with priors. */
#pragma once

#include "energy/model/fit.h"

enum free_parameters {
    FREE_WATTS,
    FREE_ALL,
};

/* Takes steps until one gains little. */
void fit_optimize(struct fit *fit, enum free_parameters which, int max_steps);
/* Scans the delay, the jitter and the beat, in which the loss is too rough for gradients. */
void fit_tune_timing(struct fit *fit, double delay_range_s);

/* The negative log posterior. */
double fit_loss(const struct fit *fit);
/* The negative log evidence, which can compare fits that had the same parameters free. */
double fit_evidence_loss(const struct fit *fit);
/* A parameter's posterior standard deviation, after a step with everything free. */
double fit_posterior_sd(const struct fit *fit, enum response_parameter parameter);
