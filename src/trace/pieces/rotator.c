#include "trace/pieces/rotator.h"

#include "base/clock.h"
#include "trace/codec/piece_chunk.h"
#include "trace/running/heartbeat.h"

#define READING_DELAY_NS (3 * NS_PER_S) /* a piece needs readings from after its end */

void rotator_start(struct rotator *rotator, int64_t start_ns)
{
    rotator->next_end_ns = start_ns + MIN(rotator->rotation.period_ns, TIME_MAX_NS);
}

void rotator_add_chunk(struct rotator *rotator, enum chunk_type type, const byte_vec *bytes,
                       json_t *facts)
{
    struct recent_chunk chunk = {type, .facts = facts ? json_copy(facts) : NULL};
    bytes_put(&chunk.bytes, bytes->items, bytes->count);
    VEC_PUSH(&rotator->recent, chunk);
}

static void retire_chunks(struct rotator *rotator, int64_t until_ns)
{
    size_t retired = 0;
    VEC_EACH (chunk, &rotator->recent) {
        if (chunk->flushed_ns > until_ns)
            break;
        for (size_t i = 0; i < json_array_size(chunk->facts); i++)
            standing_facts_add(&rotator->facts, json_array_get(chunk->facts, i));
        json_decref(chunk->facts);
        if (chunk->type == CHUNK_CHECKPOINT) {
            VEC_FREE(&rotator->checkpoint);
            rotator->checkpoint = chunk->bytes;
        } else {
            VEC_FREE(&chunk->bytes);
        }
        retired++;
    }
    VEC_DROP_FRONT(&rotator->recent, retired);
}

int64_t rotator_advance(struct rotator *rotator, int64_t now_ns, int64_t complete_until_ns)
{
    VEC_EACH (chunk, &rotator->recent)
        chunk->flushed_ns = chunk->flushed_ns ? chunk->flushed_ns : now_ns;
    int64_t settled_ns =
        CLAMP(complete_until_ns, now_ns - MAX_LAUNCH_DELAY_NS, now_ns - READING_DELAY_NS);
    int64_t end_ns = rotator->next_end_ns, period_ns = rotator->rotation.period_ns;
    bool may_end = end_ns && rotator->number < MAX_PIECE_NUMBER;
    bool ends = may_end && settled_ns >= end_ns;
    if (ends) {
        end_ns += (settled_ns - end_ns) / period_ns * period_ns; /* if the recorder was stopped */
        rotator->next_end_ns = end_ns + period_ns;
    }
    retire_chunks(rotator, (may_end ? MIN(end_ns, now_ns) : now_ns) - PIECE_LEAD_IN_NS);
    return ends ? end_ns : 0;
}

void rotator_put_lead_in(const struct rotator *rotator, byte_vec *out)
{
    bytes_put(out, rotator->checkpoint.items, rotator->checkpoint.count);
    VEC_EACH (chunk, &rotator->recent)
        bytes_put(out, chunk->bytes.items, chunk->bytes.count);
}

void rotator_free(struct rotator *rotator)
{
    retire_chunks(rotator, INT64_MAX);
    VEC_FREE(&rotator->recent);
    VEC_FREE(&rotator->checkpoint);
    standing_facts_free(&rotator->facts);
}
