/* Growable arrays. A zeroed VEC is empty; growing one moves its items. */
#pragma once

#include <string.h>

#include "base/memory.h"

#define VEC(type)                                                                                  \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

static inline void *vec_reserved(void *items, size_t *capacity, size_t needed, size_t item_size)
{
    if (items && needed <= *capacity)
        return items;
    *capacity = MAX(needed, *capacity * 2);
    return resize_array(items, *capacity, item_size);
}

#define VEC_ITEM_SIZE(vec) sizeof(__typeof__(*(vec)->items))

#define VEC_RESERVE(vec, needed)                                                                   \
    ((vec)->items = vec_reserved((vec)->items, &(vec)->capacity, needed, VEC_ITEM_SIZE(vec)))

#define VEC_PUSH(vec, ...)                                                                         \
    (VEC_RESERVE(vec, (vec)->count + 1), (vec)->items[(vec)->count] = (__VA_ARGS__),               \
     (void)(vec)->count++)

/* Appends copies of `added` items, which must lie outside the VEC. */
#define VEC_APPEND(vec, first, added)                                                              \
    do {                                                                                           \
        size_t added_ = (added);                                                                   \
        VEC_RESERVE(vec, (vec)->count + added_);                                                   \
        if (added_)                                                                                \
            memcpy((vec)->items + (vec)->count, first, VEC_ITEM_SIZE(vec) * added_);               \
        (vec)->count += added_;                                                                    \
    } while (0)

#define VEC_LAST(vec) (&(vec)->items[(vec)->count - 1])

/* Appends zeroed items until there are at least `needed`. */
#define VEC_EXTEND(vec, needed)                                                                    \
    do {                                                                                           \
        size_t needed_ = (needed);                                                                 \
        VEC_RESERVE(vec, needed_);                                                                 \
        for (; (vec)->count < needed_; (vec)->count++)                                             \
            memset(&(vec)->items[(vec)->count], 0, VEC_ITEM_SIZE(vec));                            \
    } while (0)

#define VEC_DROP_FRONT(vec, dropped)                                                               \
    do {                                                                                           \
        size_t dropped_ = (dropped);                                                               \
        (vec)->count -= dropped_;                                                                  \
        if (dropped_)                                                                              \
            memmove((vec)->items, (vec)->items + dropped_, (vec)->count * VEC_ITEM_SIZE(vec));     \
    } while (0)

#define VEC_SORT(vec, compare)                                                                     \
    ((vec)->count ? qsort((vec)->items, (vec)->count, VEC_ITEM_SIZE(vec), compare) : (void)0)

#define VEC_EACH(item, vec)                                                                        \
    for (__typeof__(*(vec)->items) *item = (vec)->items;                                           \
         item && item != (vec)->items + (vec)->count; item++)

#define VEC_FREE(vec) (free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)

typedef VEC(char *) string_vec;

static inline void string_vec_free(string_vec *strings)
{
    VEC_EACH (string, strings)
        free(*string);
    VEC_FREE(strings);
}
