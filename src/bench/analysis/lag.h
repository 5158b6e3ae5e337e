/* Fits the lag of a sensor's readings behind a GPU that is either on or off. Unlike the estimator's
 * model, this one has closed forms, and its delay is relative to the readings' own timestamps. */
#pragma once

#include "bench/analysis/loaded_recording.h"
#include "bench/protocol/trial_messages.h"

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

/* The mean delay from a change of power to its readings. */
double lag_mean_s(const struct lag *lag);
/* The step response: the reading `t_s` after power steps from 0 to 1. */
double lag_of_step(const struct lag *lag, double t_s);
/* The response to a step that then decays with the time constant `decay_s`. */
double lag_of_decay(const struct lag *lag, double t_s, double decay_s);

/* The times when the GPU was on during the pulse trials: from the launches, or else from the host's
 * clock. */
span_vec pulses_find(const struct capture *capture, const struct journal *journal);
/* The predicted readings, for pulses of 1 W. */
void lag_of_pulses(const struct lag *lag, const span_vec *pulses, const struct reading *readings,
                   size_t count, double *out);
/* A least-squares fit to the readings in the span. `with_tails` adds terms for slow changes of the
 * power itself, so that they are not mistaken for the sensor's lag. */
bool lag_fit(struct lag_fit *fit, const span_vec *pulses, const reading_vec *watts,
             struct span span, bool with_tails);
