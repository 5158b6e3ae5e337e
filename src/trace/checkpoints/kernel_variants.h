/* Finds the first launch of each way in which a kernel was compiled. A reader names the
 * configurations of Triton's kernels from these, without reading every launch. */
#pragma once

#include "base/intern.h"
#include "trace/codec/activity_chunk.h"

struct kernel_variants {
    struct intern seen;
    struct activity_batch found; /* only sites */
    bool has_begun;
};

/* Sets `found` to the batch's new variants. Returns whether they must be written: the first batch's
 * are even if there are none, which tells a reader that the file lists its variants. */
bool kernel_variants_find(struct kernel_variants *variants, const struct activity_batch *batch);
/* Leaves it as new. */
void kernel_variants_free(struct kernel_variants *variants);
