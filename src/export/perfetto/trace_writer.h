/* Writes Perfetto's protobuf trace, as track events on one sequence. Events may come in any order
 * of time. Adding a track returns its ID, which is never 0. */
#pragma once

#include <stdio.h>

#include "base/intern.h"
#include "trace/codec/bytes.h"

#define NO_TRACK 0
#define NO_FLOW 0

struct perfetto_trace {
    FILE *file;
    uint64_t track_count;
    struct intern names;                     /* of events; each is written once */
    byte_vec framed, packet, message, inner; /* reused, to avoid allocations */
};

struct perfetto_slice {
    uint64_t track;
    const char *name;
    int64_t start_ns, end_ns;
    double joules; /* or NaN */
    uint64_t flow; /* the flow that ends here */
};

void perfetto_open(struct perfetto_trace *trace, FILE *file);
void perfetto_close(struct perfetto_trace *trace);

/* Perfetto merges tracks that have the same parent and name. */
uint64_t perfetto_add_track(struct perfetto_trace *trace, uint64_t parent, const char *name);
uint64_t perfetto_add_counter(struct perfetto_trace *trace, uint64_t parent, const char *name,
                              const char *unit);

void perfetto_put_value(struct perfetto_trace *trace, uint64_t counter, int64_t t_ns, double value);
/* The slice must not partly overlap another on its track. */
void perfetto_put_slice(struct perfetto_trace *trace, const struct perfetto_slice *slice);
/* An instant, at which a flow may begin. */
void perfetto_put_instant(struct perfetto_trace *trace, uint64_t track, int64_t t_ns,
                          const char *name, uint64_t flow);
