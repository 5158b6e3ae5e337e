/* Finds the chunks that a span of time needs, and the checkpoints that replace earlier marks. */
#pragma once

#include "trace/reader.h"

struct seek_goal {
    /* Regions must be known throughout this span, and at the issue of each launch that runs in it.
     */
    struct span span;
    bool whole_requests; /* also from the first mark to the last of each request in the span */
};

struct seek {
    struct span launches; /* chunks of activities and calls outside it are skipped */
    int64_t marks_until_ns;
    VEC(struct chunk_entry *) checkpoints; /* by file; NULL to read its marks from the start */
};

/* Sets `launches` to the goal's span. The caller may widen it, and `marks_until_ns`. */
struct seek seek_plan(struct recording *recording, struct trace_host *host, struct seek_goal goal);
bool seek_skips(const struct seek *seek, const struct chunk_entry *chunk);
void seek_free(struct seek *seek);
