/* What happened on one GPU and in the host code that feeds it, in order of time. */
#pragma once

#include "advise/timeline/blame.h"
#include "base/span.h"

enum gpu_event_kind {
    EVENT_WORK,     /* a kernel, a memset, or a copy between devices */
    EVENT_UPLOAD,   /* a copy from the host */
    EVENT_DOWNLOAD, /* a copy to the host, which the host usually waits for */
    EVENT_TOOL,     /* work of --dither, --replay or XLA's autotuner */
    /* These are on the host. */
    EVENT_SYNC,   /* a call that waited for the GPU has returned */
    EVENT_REGION, /* a thread's innermost region has changed */
    EVENT_SAMPLE, /* a thread was sampled running */
};

struct gpu_event {
    enum gpu_event_kind kind;
    uint32_t process;
    struct span span;
    struct host_place place;
    bool is_compiling; /* of EVENT_REGION: the region is a compiler's */
    /* The rest is of launches. */
    uint32_t sensor, stream;
    uint32_t kernel; /* an index into the evidence's kernels */
    bool in_graph;
    bool is_first;     /* of its kernel on this GPU */
    bool underfilled;  /* it has too few blocks to occupy most of the GPU */
    int64_t issued_ns; /* or 0 */
    uint64_t bytes;
};

typedef VEC(struct gpu_event) gpu_event_vec;

static inline bool event_is_launch(const struct gpu_event *event)
{
    return event->kind < EVENT_SYNC;
}
