#include "resolve/launch_origins.h"

#include "trace/events.h"

#define KEPT_LAUNCHES ((size_t)1 << 17)
#define MAX_REORDER 4096 /* threads' IDs arrive almost in order */

static int64_t number_of(const origin_vec *all, uint64_t correlation)
{
    int64_t last = all->count ? VEC_LAST(all)->number : 0;
    return last + (int32_t)((uint32_t)correlation - (uint32_t)last);
}

void launch_origins_add(struct launch_origins *origins, uint64_t correlation,
                        const struct launch_origin *origin)
{
    origin_vec *all = &origins->by_counter[(correlation & OWN_CORRELATIONS) != 0];
    struct numbered_origin added = {number_of(all, correlation), *origin};
    size_t at = all->count;
    while (at && all->count - at < MAX_REORDER && all->items[at - 1].number > added.number)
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

struct launch_origin launch_origins_find(struct launch_origins *origins, uint64_t correlation)
{
    const origin_vec *all = &origins->by_counter[(correlation & OWN_CORRELATIONS) != 0];
    int64_t number = number_of(all, correlation);
    /* Most launches have the ID of the one before, or the next one. */
    for (size_t i = origins->last_found; i < MIN(origins->last_found + 2, all->count); i++)
        if (all->items[i].number == number)
            return all->items[origins->last_found = i].origin;
    const struct numbered_origin *found =
        all->count ? bsearch(&number, all->items, all->count, sizeof *found, compare_numbers)
                   : NULL;
    if (!found)
        return (struct launch_origin){0};
    origins->last_found = (size_t)(found - all->items);
    return found->origin;
}

void launch_origins_trim(struct launch_origins *origins)
{
    for (origin_vec *all = origins->by_counter; all < origins->by_counter + 2; all++)
        if (all->count > 2 * KEPT_LAUNCHES)
            VEC_DROP_FRONT(all, all->count - KEPT_LAUNCHES);
}

void launch_origins_free(struct launch_origins *origins)
{
    VEC_FREE(&origins->by_counter[0]);
    VEC_FREE(&origins->by_counter[1]);
}
