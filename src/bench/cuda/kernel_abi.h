/* What the host passes to every built-in kernel. Shared by C and CUDA. */
#pragma once

#include <stdint.h>

#define BENCH_BLOCK_THREADS 256

struct bench_arguments {
    uint64_t data;    /* a device address: vectors of four random floats in [1, 2) */
    uint32_t vectors; /* how many; a power of two, and far more than any cache holds */
    uint32_t first;   /* where this launch starts, so that it finds nothing cached */
    uint32_t rounds;  /* the duration is about proportional to this */
};
