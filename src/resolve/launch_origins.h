/* One process's latest launches, by correlation ID. */
#pragma once

#include "resolve/region_tree.h"

struct numbered_origin {
    int64_t number; /* the ID, counted on where its 32 bits wrap */
    struct origin origin;
};

typedef VEC(struct numbered_origin) origin_vec;

struct origins {
    origin_vec by_counter[2]; /* CUPTI's IDs, and the probe's own */
};

void origins_add(struct origins *origins, uint64_t correlation, const struct origin *origin);
/* All the kernels of a graph have one ID, so finding one does not use it up. */
struct origin origins_find(const struct origins *origins, uint64_t correlation);
/* Forgets all but far more than a device can have queued. */
void origins_trim(struct origins *origins);
void origins_free(struct origins *origins);
