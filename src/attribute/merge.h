/* What one host adds to a analysis, as bytes. Each host after the first is summed up on its own and
 * added from its packed results, in order, so the result is the same to the bit wherever that was
 * done. A packed results holds structs as they lie in memory: only the same build can read it. */
#pragma once

#include "attribute/analysis.h"

/* The kernels, regions and accounts of a analysis that has attributed one host. */
void merge_pack_sums(byte_vec *out, const struct analysis *part);
void merge_sums(struct cursor *in, struct analysis *whole);

/* What the two passes leave in a host's own analysis. */
void merge_pack_host(byte_vec *out, const struct recording *recording,
                     const struct host_analysis *host);
/* `host` has a new host_info. */
void merge_host(struct cursor *in, struct recording *recording, struct host_analysis *host);

#define MERGE_PUT(out, value) bytes_put(out, value, sizeof *(value))
#define MERGE_GET(in, value) cursor_copy(in, value, sizeof *(value))

static inline void cursor_copy(struct cursor *in, void *to, size_t size)
{
    in->failed |= size > (size_t)(in->end - in->at);
    if (in->failed || !size)
        return;
    memcpy(to, in->at, size);
    in->at += size;
}
