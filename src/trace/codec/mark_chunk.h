/* Marks in columns. A chunk carries its own names and sites, so it can be read alone. */
#pragma once

#include "trace/codec/bytes.h"
#include "trace/marks.h"

struct sited_mark {
    struct mark mark;
    uint32_t site; /* an index into the batch's sites */
};

struct mark_batch {
    VEC(struct mark_site) sites;
    VEC(struct sited_mark) marks;
};

void mark_batch_encode(const struct mark_batch *batch, byte_vec *out);
/* Replaces the batch's content. Its names point into the cursor's bytes. */
bool mark_batch_decode(struct mark_batch *batch, struct cursor *in);
void mark_batch_free(struct mark_batch *batch);
