/* Estimates how long a GPU waited because tracing slowed the host's launches. */
#pragma once

#include "resolve/event_sink.h"

#define LAUNCH_COST_NS 2000 /* CUPTI's record and callback; see docs/record.md */

struct tracing_cost {
    int64_t busy_until_ns;
    int64_t owed_ns; /* what recent launches cost the host, and has not yet shown as a gap */
    int64_t gap_ns;  /* the part of the last gap that is left for the graph after it to explain */
    double lost_s, active_s; /* the latter leaves out long pauses */
};

/* Takes one GPU's launches, in order of their starts. */
void tracing_cost_add(struct tracing_cost *cost, const struct launch_event *launch);
