/* The mean of a steady run, with its 95% interval by the method of batch means. */
#pragma once

#include "diff/each/each_diff.h"

#define MIN_BATCHES 5 /* to measure the scatter */
/* The relative error of one run's waits for the host, which the scatter inside it does not show. */
#define HOST_PACE_ERROR 0.14

size_t batches_count(const struct steady_profile *run);
/* Per instance or unit of work. `error` is that of the sum, which the scatter does not show. */
struct figure batches_mean(const struct each_diff *each, const struct steady_profile *run,
                           const double sums[STEADY_BATCHES], double error);
/* Such an error of the row's joules, from the host's pace and its CPUs. */
double batches_host_error_j(const struct steady_row *row);
/* The energy that the row's GPUs and CPUs spend while the GPUs wait for the host. */
double batches_paced_j(const struct steady_row *row);
