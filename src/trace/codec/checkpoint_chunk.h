/* A checkpoint stands in for all earlier marks of its file. It holds those that still matter. */
#pragma once

#include "trace/codec/mark_chunk.h"

struct checkpoint {
    bool is_partial; /* the earlier marks are needed after all, if they still exist */
    /* The time of the oldest forward operator that a backward pass may still refer to, and of the
     * first mark of the oldest request in flight. TIME_MAX_NS for none. */
    int64_t operators_since_ns, requests_since_ns;
    struct mark_batch batch;
};

void checkpoint_encode(const struct checkpoint *checkpoint, byte_vec *out);
/* Replaces the content. Its names point into the cursor's bytes. */
bool checkpoint_decode(struct checkpoint *checkpoint, struct cursor *in);

/* Such a mark is not to be replayed. It gives its process's highest correlation ID so far. */
static inline bool checkpoint_mark_is_counter(const struct mark_site *site)
{
    return site->type.kind == MARK_LAUNCH && site->type.space == SPACE_TRACED_DEVICE;
}

/* CUPTI's correlation IDs wrap around at 32 bits. */
static inline bool correlation_precedes(uint64_t a, uint64_t b)
{
    return (int32_t)((uint32_t)a - (uint32_t)b) < 0;
}
