/* How far readings stray from a model: Student's t, with a scale for each reading, and a memory of
 * one reading. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The causes of noise. A reading's variance is a weighted sum of its exposure to each. */
enum noise_source {
    NOISE_FLOOR,
    NOISE_ACTIVITY, /* aliasing and model error grow with the power above idle */
    NOISE_TIMING,   /* a reading on a steep edge depends on just when it was taken */
    NOISE_SOURCES
};

struct noise {
    double weight[NOISE_SOURCES];
    double autocorrelation; /* the correlation of one residual with the next */
};

/* What a model makes of one reading. */
struct residual {
    double watts; /* measured minus predicted */
    double basis[NOISE_SOURCES];
    bool fitted;
    bool has_previous; /* the reading before it can be used to whiten it */

    /* Set by noise_apply(). */
    double innovation_w; /* the residual, less what the one before it foretold */
    double variance;
};

struct noise noise_initial(double limit_w);
void noise_apply(const struct noise *noise, struct residual *residuals, size_t count);
/* Moves the noise towards its most likely value for the fitted residuals, and applies it. */
void noise_fit(struct noise *noise, struct residual *residuals, size_t count, double limit_w);

/* The negative log likelihood, up to a constant. */
double noise_loss(double innovation_w, double variance);
/* The weight in a least-squares step, which is small for an outlier. */
double noise_weight(double innovation_w, double variance);
/* The information that the readings really hold, as a share of what those weights add up to, after
 * this many parameters were fitted to them. */
double noise_information_factor(const struct residual *residuals, size_t count, double parameters);
