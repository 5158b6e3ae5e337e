/* Finds from when a trace is complete, if it began while the device may have had work queued.
 *
 * That work goes unrecorded. A stream is known to be past it when its first recorded launch has
 * ended, so the trace begins when the last stream has got there. */
#pragma once

#include <pthread.h>

#include "trace/ipc/messages.h"

/* A zeroed one is idle. */
struct late_start {
    pthread_mutex_t lock;
    _Atomic bool pending;
    int64_t first_ns, last_ns; /* of the ends of the streams' first launches; 0 before any */
    int64_t until_ns;
    uint64_t streams[16]; /* a bit for each that was seen, by hash */
};

void late_start_begin(struct late_start *start);
/* Takes a launch that was issued after late_start_begin(). */
void late_start_add(struct late_start *start, const struct activity_message *launch);
/* Tracing has stopped, so the trace cannot begin later than this. */
void late_start_limit(struct late_start *start, int64_t until_ns);
/* The trace must end earlier than it stopped. Returns when, which is after any start that was
 * announced. */
int64_t late_start_cut(struct late_start *start, int64_t until_ns);
/* Tells the recorder when the trace began, once enough launches have been sent to know. TIME_MAX_NS
 * settles for those that there are. Returns the time for the watermark, which must not pass a start
 * that is yet to be announced. */
int64_t late_start_announce(struct late_start *start, int64_t sent_until_ns);
