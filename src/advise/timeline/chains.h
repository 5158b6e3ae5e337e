/* Finds chains: consecutive kernels on a stream that a compiler could fuse into one. */
#pragma once

#include "advise/kernel_facts.h"
#include "advise/timeline/event.h"

/* A program of nothing but such kernels would otherwise be one chain that seems to cost nothing. */
#define MAX_CHAIN_LENGTH 16

struct chain {
    uint32_t length;
    uint32_t kernels[MAX_CHAIN_LENGTH];
};

struct chains {
    double count, launches;
    struct blame blame;
    struct intern keys; /* of distinct chains: their `kernels` */
    VEC(struct chain_sums {
        struct chain chain;
        double count;
        double seconds;
    }) distinct;
};

/* One GPU's state. */
struct chain_tracker {
    struct intern streams;
    VEC(gpu_event_vec) open; /* by stream */
};

/* Both add to the kernels' `chained_s` and `fusable_s`. */
void chain_tracker_add(struct chain_tracker *tracker, struct chains *chains,
                       struct kernel_facts *kernels, const struct gpu_event *launch);
void chain_tracker_end(struct chain_tracker *tracker, struct chains *chains,
                       struct kernel_facts *kernels);
void chains_free(struct chains *chains);
