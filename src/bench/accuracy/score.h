/* Scores the estimator against the energy that each built-in kernel uses when it runs alone. */
#pragma once

#include "bench/cuda/kernel_launcher.h"

struct truth {
    /* Above idle, for one launch. NaN for a kernel that was throttled, or not steady, when
     * alone. */
    double launch_j[MIXED_KERNEL_COUNT];
};

struct kernel_score {
    double duration_s, true_j, error; /* errors are fractions; NaN without a ground truth */
    double low_j, high_j;
};

struct score {
    char model[96]; /* of the GPU */
    struct kernel_score kernels[MIXED_KERNEL_COUNT];
    unsigned judged, covered;
    double mean_error, worst_error, mean_margin;
    double interpolation_error; /* of reading the sensor at each launch */
    double slowdown;            /* due to the pauses of --dither */
    double locked_share, mean_mhz, throttled_share;
};

bool truth_read(struct truth *truth, const char *folder, struct error *error);
bool score_recording(struct score *score, const struct truth *truth, const char *folder,
                     struct error *error);
