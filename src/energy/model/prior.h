/* What is believed about power before the readings are seen. It decides the answer only where they
 * cannot: kernels that are not separable then come out with the same power, so split by time. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* How far kernels' power lies from their common mean: one standard deviation, as a share of the
 * board's power limit. Two of them reach from idle to the limit. */
#define KERNEL_SD 0.24

/* An unknown power. All but the first are watts above idle. */
enum unknown_kind {
    UNKNOWN_IDLE,
    UNKNOWN_WORK,
    UNKNOWN_WAITING, /* a communication kernel */
    UNKNOWN_PAUSE,
    UNKNOWN_OTHERS, /* what other processes draw while none of our kernels runs */
};

#define NO_KERNEL UINT32_MAX

struct unknown {
    enum unknown_kind kind;
    uint32_t kernel; /* sizes of one kernel are alike; NO_KERNEL for a pool of minor ones */
};

struct prior {
    double *mean_w;
    double *precision; /* count x count */
};

struct prior prior_make(const struct unknown *unknowns, size_t count, double limit_w,
                        double idle_w);
void prior_free(struct prior *prior);
