/* One GPU's clock and power over a whole recording, which the model of other clocks is fitted to.
 */
#pragma once

#include "base/progress.h"
#include "energy/estimator_types.h"
#include "resolve/host_info.h"

struct gpu_history {
    uint32_t sensor;
    double shown_top_mhz; /* the highest clock that the driver showed; 0 if it showed none */
    /* What markers counted at that clock, or else the same. An H100 that is not throttled counts up
     * to 6% more cycles than it shows, and draws the power for them. */
    double top_mhz;
    /* Each holds until the next. NaN while launches wake the GPU, since the driver then lags. */
    reading_vec mhz;
    reading_vec power, temperature_c; /* power is in watts, or in joules from a counter */
    span_vec holds;                   /* of --replay */
    span_vec dips;                    /* from each load of --replay until the clock has recovered */
    span_vec traced; /* when the program had the GPU to itself, and its launches are known */
};

typedef VEC(struct gpu_history) gpu_history_vec;

/* Of each GPU that the program used. The host must have been surveyed, without a time range. */
gpu_history_vec gpu_histories_read(struct host_info *info, struct progress progress);
void gpu_history_free(struct gpu_history *history);

/* A clock that is asked for or reported is on the driver's scale. See time_response.h for levels.
 */
double gpu_history_level_of(const struct gpu_history *history, double shown_mhz);
double gpu_history_shown_mhz(const struct gpu_history *history, double level);

/* The index of the last reading at or before a time, or else 0. There must be one. */
size_t readings_find(const reading_vec *readings, int64_t t_ns);
