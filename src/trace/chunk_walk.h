/* One pass over a host's bulk events, in order of time and in bounded memory. */
#pragma once

#include "trace/checkpoints/seek.h"

/* Chunks whose callback is NULL are not read. */
struct walker {
    /* In rising order of time for each sensor and channel, without repeats. */
    void (*samples)(void *context, const char *sensor_id, enum channel channel,
                    const struct sample *samples, size_t count);
    /* In any order, but never starting before the last `advance`. */
    void (*activities)(void *context, uint32_t file, const struct activity_batch *batch);
    /* The watermark: all events that begin earlier have been delivered. Return false to stop. */
    bool (*advance)(void *context, int64_t complete_until_ns);
    void *context;
    /* In the same order as activities. */
    void (*marks)(void *context, uint32_t file, const struct mark_batch *batch);
    void (*code)(void *context, const struct code_piece *piece);
    /* In the same order as activities. */
    void (*calls)(void *context, uint32_t file, const struct call_batch *batch);
    int64_t deadline_ns; /* a monotonic time at which to give up, or 0 */
    struct span wanted;  /* chunks of samples that lie wholly outside are skipped; zero for all */
    const struct seek
        *seek; /* which other chunks to skip, or NULL; its checkpoints come as marks */
};

/* Returns false if it was ended early. */
bool walk_host(struct recording *recording, struct trace_host *host, const struct walker *walker);
