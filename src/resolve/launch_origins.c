#include "resolve/launch_origins.h"

#include "trace/events.h"

#define KEPT ((size_t)1 << 17)
#define FARTHEST_SHIFT 4096 /* threads draw their IDs in almost the order of their marks */

static int64_t number_of(const origin_vec *all, uint64_t correlation)
{
    int64_t last = all->count ? VEC_LAST(all)->number : 0;
    return last + (int32_t)((uint32_t)correlation - (uint32_t)last);
}

void origins_add(struct origins *origins, uint64_t correlation, const struct origin *origin)
{
    origin_vec *all = &origins->by_counter[(correlation & OWN_CORRELATIONS) != 0];
    struct numbered_origin added = {number_of(all, correlation), *origin};
    size_t at = all->count;
    while (at && all->count - at < FARTHEST_SHIFT && all->items[at - 1].number > added.number)
        at--;
    if (at && all->items[at - 1].number >= added.number)
        return;
    VEC_PUSH(all, added);
    memmove(all->items + at + 1, all->items + at, (all->count - 1 - at) * sizeof added);
    all->items[at] = added;
}

static int compare_numbers(const void *number, const void *entry)
{
    return COMPARE(*(const int64_t *)number, ((const struct numbered_origin *)entry)->number);
}

struct origin origins_find(const struct origins *origins, uint64_t correlation)
{
    const origin_vec *all = &origins->by_counter[(correlation & OWN_CORRELATIONS) != 0];
    int64_t number = number_of(all, correlation);
    const struct numbered_origin *found =
        all->count ? bsearch(&number, all->items, all->count, sizeof *found, compare_numbers)
                   : NULL;
    return found ? found->origin : (struct origin){0};
}

void origins_trim(struct origins *origins)
{
    for (origin_vec *all = origins->by_counter; all < origins->by_counter + 2; all++)
        if (all->count > 2 * KEPT)
            VEC_DROP_FRONT(all, all->count - KEPT);
}

void origins_free(struct origins *origins)
{
    VEC_FREE(&origins->by_counter[0]);
    VEC_FREE(&origins->by_counter[1]);
}
