/* nvidia-smi writes a row for each GPU, whether or not it was asked for a column that tells them
 * apart. Their rows then come in bursts, with a pause after each. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct gpu_interleave {
    size_t count; /* of GPUs */
    size_t next;
    int64_t min_pause_ns; /* 0 if the pauses cannot be seen */
    bool may_be_rounding; /* the bursts are just as well one GPU's rows under rounded times */
};

struct gpu_interleave interleave_from_times(const int64_t *times_ns, size_t row_count);
/* How many GPUs the readings alone suggest, each row being nearer to that many above than to the
 * row above; or 1. */
size_t interleave_from_power(const double *watts, size_t row_count);
/* Whose row this is, given the time since the row above. */
size_t interleave_next_slot(struct gpu_interleave *interleave, int64_t gap_ns);
