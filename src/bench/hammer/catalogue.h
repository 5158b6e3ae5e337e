/* The hammers, and how much work each does. A multiply-add counts as two operations. */
#pragma once

#include "bench/hammer/reference.h"

enum engine {
    ENGINE_KERNEL, /* one of hammers.cu */
    ENGINE_MMA,
    ENGINE_CUBLAS,
    ENGINE_COPY, /* the driver's own, from device to device */
};

enum source {
    SOURCE_NONE, /* reads no memory, so every block computes the same */
    SOURCE_L2,
    SOURCE_DRAM,
};

enum peak {
    PEAK_UNKNOWN,
    PEAK_FP32,
    PEAK_FP64,
    PEAK_FP16,
    PEAK_SHARED,
    PEAK_COUNT
};

struct hammer {
    char name[40];
    const char *unit; /* of its work */
    enum engine engine;
    const char *kernel;
    digester *digest;
    double round_work; /* of one thread */
    enum peak peak;
    enum source source;
    uint32_t steps;
    bool sparse; /* it runs on a quarter of the SMs */
    bool on_request;
};

extern const struct hammer hammers[];
extern const size_t hammer_count;

#define MATRIX_POINTS 12

/* A point of the sweep of arithmetic intensity. */
struct hammer hammer_of_matrix(size_t point, bool fp64);
/* The work that one SM can do in a cycle, or NaN. */
double hammer_peak(const struct hammer *hammer, int capability);
