/* A model of a problem, and what it makes of each reading. */
#pragma once

#include "energy/model/noise.h"
#include "energy/model/sensor_response.h"

#define MAX_FREE (RESPONSE_PARAMETERS + MAX_KNOTS + MAX_COLUMNS)

/* Plain data, so a copy is a snapshot to return to. */
struct model {
    struct response response;
    double prior_mean[RESPONSE_PARAMETERS]; /* the centre of each parameter's prior */
    double watts[MAX_COLUMNS];
    struct noise noise;
};

struct fit {
    const struct fit_problem *problem;
    struct model model;
    bool holding_out; /* some blocks of readings are kept from the fit, to test it on */

    /* For each reading, as of the last change of the model. */
    struct residual *residuals;
    double *dynamic_w; /* predicted above idle, at the usual clock */

    /* Of the last step: the parameters that were free, the columns last, and what the readings and
     * the priors together say about them. */
    size_t free_count;
    double *precision;
    double log_determinant;

    struct ticks sampled, smoothed, scratch;
};

void fit_open(struct fit *fit, const struct fit_problem *problem);
void fit_close(struct fit *fit);

/* Call one of these after changing the model or `holding_out`. */
void fit_predict(struct fit *fit);
void fit_set_model(struct fit *fit, const struct model *model);

/* The stages of that, for a caller that knows what it changed. */
void fit_update_ticks(struct fit *fit);
void fit_update_residuals(struct fit *fit); /* enough where only the timing changed */
void fit_apply_noise(struct fit *fit);
void fit_refit_noise(struct fit *fit);

bool fit_holds_out(const struct fit *fit, size_t reading);
double fit_sm_clock_factor(const struct fit *fit, const struct observation *reading);
