/* The timeline's spans, in one track for each lane and subject. Over a budget, a track's short
 * spans that start in the same time bin are merged, and their calls and busy time are summed. The
 * bins double as often as needed, so memory is bounded. */
#pragma once

#include "base/intern.h"
#include "trace/codec/bytes.h"

struct track_span {
    int64_t start_ns, end_ns;
    int64_t busy_ns;
    uint64_t calls; /* 0 for a span that began before the report's range */
};

struct track {
    uint32_t lane, subject;
    VEC(struct track_span) spans;
};

struct tracks {
    struct intern keys;
    VEC(struct track) all;
    size_t span_count;
    int64_t bin_ns; /* 0 while every span is kept */
};

/* Spans may come in any order. Their times must not be negative. */
void tracks_add(struct tracks *tracks, uint32_t lane, uint32_t subject, struct track_span span);
bool tracks_contain(const struct tracks *tracks, uint32_t lane, uint32_t subject);
/* Writes the columns that page_data.h describes. `lane_order` maps lanes to the page's numbers. */
void tracks_put(struct tracks *tracks, const uint32_t *lane_order, byte_vec *out);
void tracks_free(struct tracks *tracks);
