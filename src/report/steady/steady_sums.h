/* The sums that make up a steady profile. */
#pragma once

#include "report/steady/steady_instances.h"
#include "resolve/host_info.h"

/* Neighbouring instances are correlated, so scatter is measured between long batches of them. */
#define STEADY_BATCHES 10

/* Sums over the steady instances. */
struct steady_row {
    const char *name;
    bool is_region, split;
    uint32_t parent; /* of a region: an earlier row */
    double launches;
    const char *grid; /* of a kernel: that of its launch shape that ran longest, or NULL */
    /* By batch. The time is that of the GPUs, busy or waiting, or else that of the host. */
    double joules[STEADY_BATCHES], seconds[STEADY_BATCHES];
    double waiting_j, waiting_s, cpu_j; /* parts of those */
    double error_j;                     /* of attribution, at 95% */
};

struct instance_sums {
    double count, work, joules;
};

struct steady_profile {
    const char *unit; /* of the instances' work, or NULL */
    struct instance_sums classes[INSTANCE_CLASS_COUNT], batches[STEADY_BATCHES];
    /* The first is the region itself. The kernels and the rows in brackets add up to it. */
    VEC(struct steady_row) rows;
    struct time_range range; /* from the first steady instance to the end of the last one's work */
    double between_s;        /* the mean time between two instances, which belongs to neither */
    double gpus;             /* summed over the processes */
    bool drifts;             /* no steady state was reached, so the later half stands for it */
    bool launched_nothing;   /* although the program uses launches */
};

static inline double steady_instance_count(const struct steady_profile *steady)
{
    double count = 0;
    for (size_t i = 0; i < INSTANCE_CLASS_COUNT; i++)
        count += steady->classes[i].count;
    return count;
}

static inline double steady_sum(const double batches[STEADY_BATCHES])
{
    double sum = 0;
    for (size_t i = 0; i < STEADY_BATCHES; i++)
        sum += batches[i];
    return sum;
}
