/* Minimises a fit's negative log posterior, by Gauss-Newton steps with reweighting. */
#pragma once

#include "energy/model/fit_state.h"

enum free_parameters {
    FREE_WATTS,
    FREE_ALL,
};

/* Stops early after a step that lowers the loss only a little. */
void fit_optimize(struct fit *fit, enum free_parameters which, int max_steps);
/* Kernels that ran only once, far from their prior, can leave the robust loss in a local minimum
 * that takes their few readings for outliers. If several consecutive readings are missed widely,
 * this fits them by force, and keeps the result if its loss is lower. */
void fit_reconsider_outliers(struct fit *fit);
/* A grid search over the delay, the jitter and dejittering, where the loss is too rough for
 * gradients. */
void fit_tune_timing(struct fit *fit, double delay_range_s);

/* The negative log posterior. */
double fit_loss(const struct fit *fit);
/* The negative log evidence in Laplace's approximation. It compares only fits that had the same
 * parameters free. */
double fit_evidence_loss(const struct fit *fit);
/* A new matrix: the posterior covariance of the columns' watts, as of the last step. */
double *fit_watts_covariance(const struct fit *fit);
/* The posterior of the columns' watts if the response may have echoes, by one more step that leaves
 * the model as it is. Writes its mean, and returns its covariance as a new matrix. */
double *fit_watts_with_echoes(struct fit *fit, double *watts);
/* A parameter's posterior standard deviation. The last step must have used FREE_ALL. */
double fit_posterior_sd(const struct fit *fit, enum response_parameter parameter);
