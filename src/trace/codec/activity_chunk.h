/* Device work in columns. A chunk carries its own names and sites, so it can be read alone. */
#pragma once

#include "base/intern.h"
#include "trace/codec/bytes.h"
#include "trace/events.h"

struct sited_activity {
    struct activity activity;
    uint32_t site; /* an index into the batch's sites */
};

struct activity_batch {
    VEC(struct site) sites;
    VEC(struct sited_activity) activities;
};

void activity_batch_encode(const struct activity_batch *batch, byte_vec *out);
/* Replaces the batch's content. Its names point into the cursor's bytes. */
bool activity_batch_decode(struct activity_batch *batch, struct cursor *in);
/* The same without the activities, which is much faster. */
bool activity_batch_decode_sites(struct activity_batch *batch, struct cursor *in);
void activity_batch_free(struct activity_batch *batch);
