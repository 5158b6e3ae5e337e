/* Decides when a new piece begins, and remembers what that piece must repeat to be read alone.
 *
 * Events are written late, so a piece cannot be cut at the present. Its end is a time a few seconds
 * back, up to which all has arrived. The next piece repeats the chunks since some seconds before
 * that time, after the facts and the checkpoint that stand for all older ones. */
#pragma once

#include "trace/codec/bytes.h"
#include "trace/codec/chunk.h"
#include "trace/pieces/standing_facts.h"

#define PIECE_LEAD_IN_NS (5 * NS_PER_S)

struct rotation {
    int64_t period_ns; /* 0 for one file without pieces */
    size_t keep;       /* how many pieces; 0 for all */
};

struct recent_chunk {
    enum chunk_type type;
    int64_t flushed_ns; /* 0 until the next heartbeat */
    byte_vec bytes;
    json_t *facts; /* of a CHUNK_METADATA; otherwise NULL */
};

struct rotator {
    struct rotation rotation;
    uint32_t number;     /* of the current piece */
    int64_t next_end_ns; /* 0 until the run's start is known */
    standing_facts facts;
    byte_vec checkpoint; /* the chunk that stands for the marks before the recent chunks */
    VEC(struct recent_chunk) recent;
};

void rotator_start(struct rotator *rotator, int64_t start_ns);
/* Takes every chunk that is written. `facts` may be NULL. */
void rotator_add_chunk(struct rotator *rotator, enum chunk_type type, const byte_vec *bytes,
                       json_t *facts);
/* Call it after each heartbeat, which must follow a checkpoint of all marks. Returns the time at
 * which the current piece ends, or 0 if it goes on. */
int64_t rotator_advance(struct rotator *rotator, int64_t now_ns, int64_t complete_until_ns);
/* Appends the checkpoint and the recent chunks. */
void rotator_put_lead_in(const struct rotator *rotator, byte_vec *out);
void rotator_free(struct rotator *rotator);
