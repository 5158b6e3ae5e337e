/* When the process is traced. --delay and --duration give the first stretch, and the recorder may
 * change it at any time. */
#pragma once

#include <stdbool.h>

#include "base/span.h"
#include "trace/ipc/probe_control.h"

extern struct trace_window {
    struct probe_control *_Atomic control;
    /* CUDA's tracing begins and ends a little after the stretch. Marks follow it, so that regions
     * and launches are recorded together. */
    _Atomic int64_t ready_ns;
    atomic_bool is_held_open;
} trace_window;

static inline struct span trace_window_stretch(void)
{
    const struct shared_stretch *shared = &trace_window.control->stretch;
    int64_t until_ns = shared->until_ns;
    return (struct span){shared->from_ns, until_ns};
}

/* Whether a mark with this time is recorded. */
static inline bool trace_window_contains(int64_t t_ns)
{
    return t_ns >= trace_window.ready_ns &&
           (trace_window.is_held_open || span_contains(trace_window_stretch(), t_ns));
}

/* Fills in a new ring's stretch, which holds until the recorder has mapped that ring. */
void trace_window_prepare(struct probe_control *control, const char *recorder);
/* Goes back to the stretch of the environment, before the ring is unmapped. */
void trace_window_reset(void);
/* Lets `ergtrace control` say why the process cannot be traced. */
void trace_window_set_failure(const char *reason);

/* The recorder's latest request, as one back end has seen it. */
struct control_request {
    uint32_t serial;
    int64_t seen_ns, flush_wait_ns;
    bool pending;
};

/* Returns whether a new request has come. Call it before reading the stretch. */
bool control_request_poll(struct control_request *request);
/* Returns true once for each request, when the back end is to confirm it. `flushed` says whether it
 * has sent all that was launched before the request. */
bool control_request_complete(struct control_request *request, bool flushed);
