/* Turns XLA's NVTX ranges into what a JAX user wrote. A compilation becomes one region, and so does
 * each call of a compiled function. Its scopes and operations are not regions, since the host only
 * passes through them to queue work or to build a graph. They are nodes that hold launches. */
#pragma once

#include "resolve/event_sink.h"

#define XLA_COMPILATION "XLA compilation" /* the name of that region */

struct xla_ranges *xla_ranges_create(struct region_tree *regions, const struct host_info *info);
void xla_ranges_free(struct xla_ranges *xla);

/* Takes each mark on its way to region_stacks_apply(), and may rename it. Returns false if it is to
 * be left out. */
bool xla_ranges_filter(struct xla_ranges *xla, uint32_t process, uint32_t thread,
                       struct mark_type type, struct mark mark, const char **name);
/* The `xla_context` of a launch that the thread issues now. */
uint32_t xla_ranges_context(struct xla_ranges *xla, uint32_t thread);
/* The node of a launch: that of its operation, or else its origin's region. Launches must come in
 * the order of their records. */
uint32_t xla_ranges_node(struct xla_ranges *xla, const struct launch_site *site,
                         const struct activity *activity, const struct launch_origin *origin);
