/* Passes each group's activity through a sensor's response, and adds each reading to the sums. */
#pragma once

#include "attribute/at_clock/gpu_history.h"
#include "attribute/at_clock/power_response.h"

/* As the estimator found it. */
struct sensor_lag {
    bool box, is_counter;
    double smoothing_s, delay_s;
};

struct power_filter *power_filter_create(const struct gpu_history *history, struct sensor_lag lag,
                                         double limit_w);
/* In order of their starts. `own_share` is the part of the span that nothing earlier covered. */
void power_filter_add(struct power_filter *filter, struct span span, double own_share, size_t group,
                      double level, double nominal_w);
/* Frees the filter. The caller frees the result. */
struct power_sums *power_filter_finish(struct power_filter *filter);
