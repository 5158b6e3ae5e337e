/* Windows that are solved together, so that a longer run separates more kernels. */
#pragma once

#include "energy/window_stats/window_stats.h"

struct pool {
    VEC(struct window_stats) windows;
    struct intern slots;   /* the classes that had a column in any window */
    size_t reserved_slots; /* added to its limits, for bursts and known powers */
};

/* Takes ownership of the statistics' arrays. Returns whether the pool is full and should be
 * flushed. */
bool pool_add(struct pool *pool, const struct window_stats *stats);
void pool_clear(struct pool *pool);

static inline uint32_t pool_class_at(const struct pool *pool, size_t slot)
{
    return *(const uint32_t *)intern_key(&pool->slots, (uint32_t)slot);
}
