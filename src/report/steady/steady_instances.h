/* Finds the steady state among one process's instances of a region. It does no I/O. A server's
 * steps, whose steady state is one of load, are in attribute/requests/steady_state.h. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FIND_WARM_UP SIZE_MAX
#define MAX_ONE_OFFS 2 /* what happens more often in a process belongs to its steady state */

enum instance_class {
    INSTANCE_STEADY,
    INSTANCE_WARM_UP,
    INSTANCE_LONG, /* a one-off, far above the others, as with an evaluation or a checkpoint */
    INSTANCE_SHORT,
    INSTANCE_LIGHT, /* at either end, with little work, as when a server fills up or drains */
    INSTANCE_INCOMPLETE,
    INSTANCE_CLASS_COUNT
};

struct instance_sample {
    double cost; /* joules, or seconds if nothing measured energy; NaN if it is incomplete */
    double work; /* 1 for all, if none declares any */
    enum instance_class class;
};

/* Sets the class of samples that are in order of time. The first `skip` are the warm-up, unless
 * that is FIND_WARM_UP. Returns false if the cost still drifts after half of them. */
bool steady_instances_find(struct instance_sample *samples, size_t count, size_t skip);
