/* Connects the probe to libergtrace-groups.so, which `record --regions-only` preloads. That library
 * only wraps the driver's functions. Streams are as in struct launch_call. */
#pragma once

#include <cuda.h>

#define GROUPS_ATTACH "ergtrace_groups_attach"
#define GROUPS_RECORD_EVENT "ergtrace_groups_record_event" /* cuEventRecord, without hooks */

struct group_stream;

/* Each is called before or after the program's call, as its name says. */
struct group_hooks {
    /* Makes sure that a group of this thread's is open on the stream. The result may be NULL. */
    struct group_stream *(*before_work)(CUstream stream);
    void (*after_work)(struct group_stream *stream);
    /* The stream will wait, be captured, or be waited for through an event. */
    void (*before_pause)(CUstream stream);
    /* The host will wait for the stream. The result may be NULL. */
    struct group_stream *(*before_stream_wait)(CUstream stream);
    void (*after_stream_wait)(struct group_stream *stream);
    void (*before_stream_end)(CUstream stream);
    /* NULL is the current context. */
    void (*before_context_wait)(CUcontext context);
    /* NULL is any context. */
    void (*before_context_end)(CUcontext context);
    void (*before_primary_context_end)(CUdevice device);
};

typedef void groups_attach_function(const struct group_hooks *hooks);
