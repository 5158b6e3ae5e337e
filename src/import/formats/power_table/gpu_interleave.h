/* Detects logs whose rows cycle through several GPUs. nvidia-smi writes a row for each GPU even if
 * no column identifies it, and those rows come in bursts with a pause after each. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct gpu_interleave {
    size_t count; /* of GPUs */
    size_t next;
    int64_t min_pause_ns; /* 0 if the pauses cannot be seen */
    bool may_be_rounding; /* the bursts could also be one GPU's rows with rounded times */
};

struct gpu_interleave interleave_from_times(const int64_t *times_ns, size_t row_count);
/* The number of GPUs that the readings alone suggest: the smallest stride at which they change far
 * less than from row to row, or 1. */
size_t interleave_from_power(const double *watts, size_t row_count);
/* The GPU of the next row, given the time since the previous row. */
size_t interleave_next_slot(struct gpu_interleave *interleave, int64_t gap_ns);
