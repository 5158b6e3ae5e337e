/* Turns one host's recorded events into resolved events, in bounded memory. It reads nothing
 * itself: a recording or a live recorder pushes batches into it. */
#pragma once

#include "base/progress.h"
#include "resolve/event_sink.h"
#include "trace/chunk_walk.h"

/* `regions` begins zeroed, and may be kept from host to host. */
struct resolver *resolver_create(struct host_info *info, struct region_tree *regions,
                                 struct progress progress, const struct event_sink *sink);
/* Launches that lie wholly outside this span are dropped. */
void resolver_limit_launches(struct resolver *resolver, struct span span);
/* The functions to push into. Those for events that the sink does not need are NULL. Advancing to
 * TIME_MAX_NS ends the stream, and pushes all that was held back. */
struct walker resolver_input(struct resolver *resolver);
void resolver_free(struct resolver *resolver);
