/* A profile as stacks with self (exclusive) costs, for formats that compute inclusive costs
 * themselves. The joules sum to the report's total. */
#pragma once

#include "export/exporter.h"
#include "report/profile.h"

struct self_stack {
    const char *const *frames; /* the outermost first */
    size_t depth;
    double launches, seconds, joules; /* NaN if unknown */
};

struct self_stack_sink {
    void (*add)(void *context, const struct self_stack *stack);
    void *context;
};

/* Also prints the notes. Returns NULL if no energy was measured, which stacks would show as 0. */
struct profile *self_stacks_load(const struct export_job *job, struct error *error);
/* Without --by, uses the first that was recorded of call paths, regions and kernels. */
void self_stacks_walk(const struct export_job *job, const struct profile *profile,
                      const struct self_stack_sink *sink);
