/* The posterior of a pool's watts under one choice of priors. */
#pragma once

#include "energy/pooling/pooled_classes.h"

struct solution {
    const struct pooled_classes *classes;
    struct power_prior *priors; /* by slot */
    double **window_covariance; /* S of each window */
    double *watts, *covariance; /* of q */
    double *confused_w;         /* the mean of e */
    double *gain, *unexplained; /* G and R; NULL without confusion */
};

/* Takes ownership of `priors`. `confusion` is the covariance B of the error with which the readings
 * show each class's power, or NULL. */
struct solution solution_make(const struct pooled_classes *classes, struct power_prior *priors,
                              const double *confusion);
void solution_free(struct solution *solution);

/* What all windows say about q, without any prior. */
struct likelihood solution_evidence(const struct solution *solution);

/* A new array: the watts of a window's columns. */
double *solution_window_watts(const struct solution *solution, size_t window);

/* Some weighted sums of all windows' watts. */
struct weighted_sums {
    size_t count;
    /* Sets one window's weights, in a zeroed matrix of count x the window's columns. */
    void (*weigh)(const void *context, const struct window_stats *stats, double *weights);
    const void *context;
};

/* Each class's mean watts over the pool. */
struct weighted_sums solution_class_means(const struct pooled_classes *classes);

/* New arrays: the sums' values, and their count x count covariance. */
double *solution_sums(const struct solution *solution, struct weighted_sums sums);
double *solution_covariance(const struct solution *solution, struct weighted_sums sums);
