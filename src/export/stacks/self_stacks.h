/* A profile as stacks, each with what was spent in its last frame alone, for the formats that add
 * up the rest themselves. Their joules sum to the report's. */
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

/* Also tells the user the notes that matter. Returns NULL if no energy was measured, since these
 * formats would show that as zero. */
struct profile *self_stacks_load(const struct export_job *job, struct error *error);
/* Without --by, it takes the call paths if there are any, or else the regions, or else the kernels.
 */
void self_stacks_walk(const struct export_job *job, const struct profile *profile,
                      const struct self_stack_sink *sink);
