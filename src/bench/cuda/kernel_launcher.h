/* Loads the built-in kernels on the first visible GPU, and launches them. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* The last kernel, the furnace, is not part of the usual mix. */
#define BUILTIN_KERNEL_COUNT 13
#define MIXED_KERNEL_COUNT 12
#define FURNACE MIXED_KERNEL_COUNT
#define GPU_STREAMS 2

struct builtin_kernel {
    const char *name; /* of its kernel */
    double blocks_per_sm;
    unsigned block_threads;
    double usual_us; /* its duration in the usual mix */
};

extern const struct builtin_kernel builtin_kernels[BUILTIN_KERNEL_COUNT];

/* Returns the kernel's index, or BUILTIN_KERNEL_COUNT for an unknown name. */
size_t builtin_kernel_named(const char *name);

/* Later failures set the same error, after which every call does nothing. */
struct gpu *gpu_open(struct error *error);
void gpu_close(struct gpu *gpu);

void gpu_launch(struct gpu *gpu, size_t kernel, uint32_t rounds, size_t stream);
void gpu_wait(struct gpu *gpu);
/* The number of rounds that makes a launch last about `duration_us`. */
uint32_t gpu_rounds_for(struct gpu *gpu, size_t kernel, double duration_us);
