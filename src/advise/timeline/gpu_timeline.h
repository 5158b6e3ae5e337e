/* Takes one GPU's events in order, sets the program's start-up aside, and adds up the rest. */
#pragma once

#include "advise/evidence.h"
#include "resolve/host_info.h"

struct gpu_timeline {
    struct evidence *evidence;
    struct span held;       /* from the program's first context on the GPU to the end of its last */
    int64_t run_from_ns;    /* the start of the time range */
    double startup_limit_s; /* after this much time in launches, the start-up is over */
    VEC(bool) has_run;      /* by kernel */

    bool has_started;
    gpu_event_vec undecided; /* the events since the last sign of the start-up */
    int64_t last_end_ns;
    double launched_s, startup_busy_s;
    double kernels_s; /* leaves out copies, since loading weights is no sign that work has begun */

    struct wait_tracker waits;
    struct chain_tracker chains;
};

void gpu_timeline_open(struct gpu_timeline *gpu, struct evidence *evidence,
                       const struct host_info *info, uint32_t sensor);
void gpu_timeline_add(struct gpu_timeline *gpu, struct gpu_event *event);
void gpu_timeline_close(struct gpu_timeline *gpu);
