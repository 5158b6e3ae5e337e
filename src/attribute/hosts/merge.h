/* Merges the results of hosts. Each host after the first is attributed on its own, serialised and
 * merged in order, so the result is bit-identical whichever process did the work. Structs are
 * copied as raw memory, so only the same build can read them. */
#pragma once

#include "attribute/analysis_sums.h"

/* Attributes the next surveyed host of `whole`. Returns false if the deadline passed. */
bool attribute_and_merge(struct analysis *whole, struct host_analysis *host);

/* The kernels, regions and accounts of an analysis that has attributed one host. */
void merge_pack_sums(byte_vec *out, const struct analysis *part);
void merge_sums(struct cursor *in, struct analysis *whole, struct host_analysis *host);
/* The same, but regions that took no longer than this count as their parent's further regions. */
void merge_sums_retiring(struct cursor *in, struct analysis *whole, double max_retired_s);

/* A host's sensor statistics, fits and sums by process. */
void merge_pack_host(byte_vec *out, const struct recording *recording,
                     const struct host_analysis *host);
/* `host` has only its metadata so far. */
void merge_host(struct cursor *in, struct recording *recording, struct host_analysis *host);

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
