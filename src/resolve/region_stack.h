/* The regions that each thread of a host has open, as its marks go by in order of time. */
#pragma once

#include "resolve/stream.h"

struct nesting_client {
    const struct timeline_client *timeline; /* for its `visit` and `move` */
    /* A Kokkos loop has ended that is its own record of the work: no device timed it. */
    void (*loop)(void *context, const struct visit *visit, enum venue venue,
                 const struct origin *origin);
    void *context;
};

struct nesting *nesting_create(struct places *places, const struct host_info *info,
                               const struct nesting_client *client);
void nesting_free(struct nesting *nesting);

/* The index by which the others know a thread. */
uint32_t nesting_thread(struct nesting *nesting, uint32_t process, uint32_t id);
/* Takes the marks of threads, regions and work. The name must be one of the places' texts. */
void nesting_apply(struct nesting *nesting, uint32_t thread, struct mark_type type,
                   const char *name, struct mark mark);
/* Takes a MARK_LAUNCH, and says where it was. */
struct origin nesting_launch(struct nesting *nesting, uint32_t thread, const char *callpath,
                             enum venue venue, int64_t t_ns);
/* Ends what was left open by the processes that ended before this time. */
void nesting_advance(struct nesting *nesting, int64_t until_ns);
/* The earliest beginning of a loop that is still to be given to `loop`, or TIME_MAX_NS. */
int64_t nesting_earliest_loop_ns(const struct nesting *nesting);
