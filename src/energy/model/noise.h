/* The distribution of the residuals: first-order autoregressive, with Student's t innovations whose
 * scale differs from reading to reading. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A reading's variance is a weighted sum of one basis value for each source. */
enum noise_source {
    NOISE_FLOOR,
    NOISE_ACTIVITY, /* aliasing and model error grow with the power above idle */
    NOISE_TIMING,   /* a reading on a steep edge depends on exactly when it was taken */
    NOISE_SOURCES
};

struct noise {
    double weight[NOISE_SOURCES];
    double autocorrelation; /* of consecutive residuals */
};

/* One reading's residual. */
struct residual {
    double watts; /* measured minus predicted */
    double basis[NOISE_SOURCES];
    bool fitted;
    bool has_previous; /* the previous residual may be used to predict this one */

    /* Set by noise_apply(). */
    double innovation_w; /* the residual, less its prediction from the previous one */
    double variance;
};

struct noise noise_initial(double limit_w);
void noise_apply(const struct noise *noise, struct residual *residuals, size_t count);
/* Moves the parameters towards their maximum likelihood for the fitted residuals, and applies
 * them. */
void noise_fit(struct noise *noise, struct residual *residuals, size_t count, double limit_w);

/* The negative log likelihood, up to a constant. */
double noise_loss(double innovation_w, double variance);
/* By how much that loss falls if the innovation changes. */
double noise_gain(double before_w, double after_w, double variance);
/* The weight in iteratively reweighted least squares, which is small for an outlier. */
double noise_weight(double innovation_w, double variance);
/* The factor, at most 1, that turns the precision from those weights into the readings' real
 * information. `parameters` is the effective number that was fitted. */
double noise_information_factor(const struct residual *residuals, size_t count, double parameters);
