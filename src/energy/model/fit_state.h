/* A model of one fit problem, with its predictions and residuals. */
#pragma once

#include "energy/model/noise.h"
#include "energy/model/tick_weights.h"

#define MAX_FREE (RESPONSE_PARAMETERS + MAX_KNOTS + MAX_COLUMNS)

/* Holds no pointers, so a copy is a snapshot. */
struct model {
    struct response response;
    double prior_mean[RESPONSE_PARAMETERS]; /* of the response's parameters */
    double watts[MAX_COLUMNS];
    struct noise noise;
};

struct fit {
    const struct fit_problem *problem;
    struct model model;
    bool holding_out; /* a third of the readings is left out, for validation */

    /* For each reading, as of the last change of the model. */
    struct residual *residuals;
    double *dynamic_w; /* predicted above idle, at the median SM clock */

    /* From the last step: the number of free parameters, and their posterior precision matrix. The
     * columns' watts come last. */
    size_t free_count;
    double *precision;
    double log_determinant;

    struct tick_weights weights;
    VEC(float) sampled, smoothed; /* the power above idle, for each tick */
};

void fit_open(struct fit *fit, const struct fit_problem *problem);
void fit_close(struct fit *fit);

/* Call one of these after changing the model or `holding_out`. */
void fit_predict(struct fit *fit);
void fit_set_model(struct fit *fit, const struct model *model);

/* The stages of fit_predict(), for a caller that knows what it changed. */
void fit_update_prediction(struct fit *fit);
void fit_update_residuals(struct fit *fit); /* enough after a change of the read times */
void fit_apply_noise(struct fit *fit);
void fit_refit_noise(struct fit *fit);

/* The predicted power above idle, at the median SM clock, `later_s` after each reading. */
void fit_read(const struct fit *fit, double later_s, double *dynamic_w);

bool fit_holds_out(const struct fit *fit, size_t reading);
double fit_sm_clock_factor(const struct fit *fit, const struct observation *reading);
