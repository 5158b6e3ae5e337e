/* One pass over a host that ties each launch to where it was issued, in bounded memory. */
#pragma once

#include "resolve/host_info.h"
#include "resolve/region_tree.h"

struct timeline_site {
    const char *name;   /* the symbol, or else the label of the Kokkos loop that launched it */
    const char *symbol; /* both live as long as the places */
    uint32_t process;   /* in the host_info */
    struct launch_config config;
};

/* Device work, or a Kokkos loop on the host. */
struct timeline_launch {
    const struct timeline_site *site; /* valid during the call */
    uint32_t site_id;                 /* dense, from 0 */
    struct activity activity;
    struct origin origin;
};

/* Any callback may be NULL. Between two calls of `advance`, things come in no particular order. */
struct timeline_client {
    /* As in struct walker. */
    void (*samples)(void *context, const char *sensor_id, enum channel channel,
                    const struct sample *samples, size_t count);
    void (*launch)(void *context, const struct timeline_launch *launch);
    /* When it has ended, so perhaps long after `advance` has passed its beginning. Its name and
     * kind are in the places' tree of regions. */
    void (*visit)(void *context, const struct visit *visit);
    /* A thread's innermost region changed. */
    void (*move)(void *context, uint32_t process, int64_t t_ns, struct place from, struct place to);
    void (*cpu_sample)(void *context, uint32_t process, struct span span, const char *callpath);
    /* The name and value of a MARK_INSTRUCTIONS. */
    void (*instructions)(void *context, const char *name, uint64_t value);
    void (*code)(void *context, const struct code_piece *piece);
    /* All launches that begin before this time have been given. Returning false ends the walk. */
    bool (*advance)(void *context, int64_t complete_until_ns);
    void *context;
};

/* `host_info` is that of the host, from host_info_build(). `places` begins zeroed, and may go on
 * from host to host. Returns false if the walk was ended early. */
bool timeline_walk(struct recording *recording, struct trace_host *host, struct host_info *info,
                   struct places *places, const struct timeline_client *client);
