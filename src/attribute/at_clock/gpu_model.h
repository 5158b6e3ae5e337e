/* One GPU's model: how its launches' times, its waits and its power follow the SM clock. */
#pragma once

#include "attribute/at_clock/launch_walk.h"
#include "attribute/at_clock/power_filter.h"

/* What the ordinary report says of a kernel. */
struct kernel_energy {
    size_t group;
    double watts;  /* in the whole recording */
    double joules; /* in the time range */
};

struct model_inputs {
    struct intern kernel_names;
    VEC(struct kernel_energy) kernels;
    double idle_w; /* with a context; NaN if unknown */
    /* The program's launches at these clocks are left out of the fit, to test its predictions. */
    double left_out_from_mhz, left_out_until_mhz;
};

/* Launches of one site after one other site; see sm_clock/launch_cells.h. */
struct launch_class {
    uint32_t site_id, kernel;
    bool on_multiprocessors;
    double seconds; /* in the time range */
    duration_curve duration_sums, advance_sums;
    struct moments waits, runs; /* before its launches, against the level */

    /* The result. */
    struct time_response duration, advance;
    /* The share of earlier launches' delay that the wait before its launches takes up. */
    double absorbed[VARIANT_COUNT];
    bool is_absorption_known;
};

struct class_cache {
    uint32_t previous_site_id, class_id;
};

struct gpu_model {
    const struct model_inputs *inputs;
    const struct gpu_history *history;
    struct span range;
    double limit_w, idle_w;
    struct intern class_keys;
    VEC(struct launch_class) classes;
    VEC(struct class_cache) recent;                                  /* by site */
    VEC(struct exposure { double seconds[POWER_KNOTS]; }) exposures; /* by kernel, in the range */
    struct power_filter *filter;
    struct power_response power;
};

/* Fill in the members up to `limit_w` first. */
void gpu_model_open(struct gpu_model *model, struct sensor_lag lag);
void gpu_model_add_launch(struct gpu_model *model, const struct walked_launch *launch);
void gpu_model_add_gap(struct gpu_model *model, const struct walked_gap *gap);
void gpu_model_fit(struct gpu_model *model);
void gpu_model_free(struct gpu_model *model);

/* After the fit, it must be asked only for launches that were added. */
uint32_t gpu_model_class_of(struct gpu_model *model, const struct walked_launch *launch);
size_t gpu_model_group_of(const struct gpu_model *model, uint32_t kernel);
/* A kernel's energy in the range, if its nominal power were 1 W. */
double gpu_model_unit_joules(const struct gpu_model *model, uint32_t kernel);
