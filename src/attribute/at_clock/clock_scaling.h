/* Fits a model of other clocks to each GPU of a recording, and predicts with it. docs/clocks.md has
 * the method. */
#pragma once

#include "attribute/at_clock/retime.h"

struct scaling_config {
    struct recording *recording;
    struct time_range range; /* to predict; the fit uses the whole recording */
    struct progress progress;
    const struct model_inputs *inputs;
    struct sensor_lag (*lag_of)(const void *context, const char *host, const char *sensor_id);
    const void *context;
};

/* Clocks and limits are the highest of any GPU. */
struct scaling_summary {
    double top_mhz, limit_w; /* 0 if unknown */
    bool has_loads;          /* of --replay */
    double launch_s;
    double evident_s;         /* the part in classes that showed their response to the clock */
    double low_mhz, high_mhz; /* at which those ran, as a mean over their time */
    /* These two are set by a prediction. */
    double active_s, sustained_w;
};

struct clock_scaling {
    struct scaling_summary summary;
    struct region_tree regions; /* of the scenarios' rows */

    struct scaling_config config;
    VEC(struct scaled_host {
        struct host_info info;
        gpu_history_vec histories;
        struct gpu_model *models;
    }) hosts;
    double *kernel_watts;
};

/* The inputs must outlive the result. */
struct clock_scaling *clock_scaling_fit(const struct scaling_config *config);
/* Fills in the answers, which must be zeroed. */
void clock_scaling_predict(struct clock_scaling *scaling, struct scenario *scenarios, size_t count);
void clock_scaling_free(struct clock_scaling *scaling);
void scenario_free(struct scenario *scenario);
