/* Where one process's latest launches were issued, by correlation ID. */
#pragma once

#include "resolve/regions/region_tree.h"

struct numbered_origin {
    int64_t number; /* the ID, unwrapped beyond its 32 bits */
    struct launch_origin origin;
};

typedef VEC(struct numbered_origin) origin_vec;

struct launch_origins {
    origin_vec by_counter[2]; /* CUPTI's IDs, and the probe's own */
    size_t last_found;        /* an index; only a guess for the next search */
};

void launch_origins_add(struct launch_origins *origins, uint64_t correlation,
                        const struct launch_origin *origin);
/* The entry is not removed, since all kernels of a graph share one ID. */
struct launch_origin launch_origins_find(struct launch_origins *origins, uint64_t correlation);
/* Forgets old launches, and keeps far more than a device can have queued. */
void launch_origins_trim(struct launch_origins *origins);
void launch_origins_free(struct launch_origins *origins);
