/* Names the kernels of a function's graph by their order, for recordings without annotations.
 *
 * That works only if the whole function is one graph, which runs one kernel after another. So no
 * kernel is named until a whole launch has matched the operations, and none after a mismatch. */
#pragma once

#include "resolve/event_sink.h"

/* A zeroed one has no operations yet. */
struct xla_graph_order {
    VEC(const char *) thunks;  /* as they were added to the graph */
    VEC(const char *) symbols; /* of the kernels that they launched */
    uint64_t correlation;      /* of the launch in progress */
    size_t position;
    int64_t last_start_ns;
    bool matched, failed;
};

/* Takes each kernel of the graph in turn. Returns the title of its thunk, or NULL. */
const char *xla_graph_order_next(struct xla_graph_order *order, const char *symbol,
                                 const struct activity *activity);
void xla_graph_order_free(struct xla_graph_order *order);
