/* Packs structs and arrays as they lie in memory, so only the same build can read them. */
#pragma once

#include "trace/codec/bytes.h"

#define MERGE_PUT(out, value) bytes_put(out, value, sizeof *(value))
#define MERGE_GET(in, value) cursor_copy(in, value, sizeof *(value))

#define MERGE_PUT_VEC(out, vec)                                                                    \
    (bytes_put_unsigned(out, (vec)->count),                                                        \
     bytes_put(out, (vec)->items, (vec)->count * VEC_ITEM_SIZE(vec)))

#define MERGE_GET_VEC(in, vec)                                                                     \
    ((vec)->count = cursor_count(in), VEC_RESERVE(vec, (vec)->count),                              \
     cursor_copy(in, (vec)->items, (vec)->count * VEC_ITEM_SIZE(vec)))

static inline void cursor_copy(struct cursor *in, void *to, size_t size)
{
    in->failed |= size > (size_t)(in->end - in->at);
    if (in->failed || !size)
        return;
    memcpy(to, in->at, size);
    in->at += size;
}
