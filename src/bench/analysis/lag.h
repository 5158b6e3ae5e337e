/* How readings trail the power, for a GPU that is either on or off. Unlike the estimator's, this
 * response has closed forms, and its delay counts to the readings' own stamps. */
#pragma once

#include "bench/analysis/capture.h"
#include "bench/protocol/journal.h"

struct lag {
    bool box;
    double smoothing_s; /* the time constant, or the width of the box */
    double delay_s;
};

struct lag_fit {
    struct lag lag;
    double off_w, step_w; /* the power when off, and how much more when on */
    double explained;     /* the share of the readings' variance */
};

/* By how much, on average, a change of power comes before its readings. */
double lag_mean_s(const struct lag *lag);
/* What is read `t_s` after power rose from 0 to 1 and stayed. */
double lag_of_step(const struct lag *lag, double t_s);
/* The same, if it then fell back with that time constant. */
double lag_of_decay(const struct lag *lag, double t_s, double decay_s);

/* When the GPU was on during the trials of pulses: from its launches, or else by the host's clock.
 */
span_vec pulses_find(const struct capture *capture, const struct journal *journal);
/* For each reading, what it would be if the pulses were of 1 W. */
void lag_of_pulses(const struct lag *lag, const span_vec *pulses, const struct reading *readings,
                   size_t count, double *out);
/* By least squares, to the readings within the span. `with_tails` gives what is slow in the power
 * itself terms of its own, so that it is not taken for the sensor's. */
bool lag_fit(struct lag_fit *fit, const span_vec *pulses, const reading_vec *watts,
             struct span span, bool with_tails);
