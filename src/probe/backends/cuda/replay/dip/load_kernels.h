/* The kernels of a dip. They touch only the memory that they are given. */
#pragma once

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>

#define LOAD_THREADS 256
#define LOAD_STEP_BYTES 32 /* that a thread reads at a time */

enum load_kernel {
    LOAD_FILL,   /* writes random half-precision numbers */
    LOAD_BURN,   /* reads and multiplies them, which draws more than a power limit allows */
    LOAD_CYCLES, /* takes MARKER_CYCLES of the SM clock, and needs no memory */
    LOAD_KERNEL_COUNT
};

/* The arguments of all three. */
struct load_buffer {
    CUdeviceptr address;
    uint64_t bytes; /* a multiple of LOAD_STEP_BYTES */
    uint64_t passes;
};

/* Compiles them once, and finds them in the current context. */
bool load_kernels_find(CUfunction functions[LOAD_KERNEL_COUNT]);
