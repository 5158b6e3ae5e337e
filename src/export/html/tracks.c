#include "export/html/tracks.h"

#include "base/clock.h"

#define MAX_SPANS 400000 /* beyond the one that each track needs */

static bool is_short(const struct tracks *tracks, const struct track_span *span)
{
    /* Merged spans start within one bin, so the result is never longer than two bins. */
    int64_t longest_ns = span->calls > 1 ? 2 * tracks->bin_ns : tracks->bin_ns;
    return span->end_ns - span->start_ns < longest_ns;
}

static bool merge(const struct tracks *tracks, struct track_span *into,
                  const struct track_span *next)
{
    if (!is_short(tracks, into) || !is_short(tracks, next) ||
        into->start_ns / tracks->bin_ns != next->start_ns / tracks->bin_ns)
        return false;
    into->start_ns = MIN(into->start_ns, next->start_ns);
    into->end_ns = MAX(into->end_ns, next->end_ns);
    into->busy_ns = MIN(into->busy_ns + next->busy_ns, TIME_MAX_NS);
    into->calls += next->calls;
    return true;
}

static int span_compare(const void *a, const void *b)
{
    return COMPARE(((const struct track_span *)a)->start_ns,
                   ((const struct track_span *)b)->start_ns);
}

static void compact(struct tracks *tracks, struct track *track)
{
    VEC_SORT(&track->spans, span_compare);
    struct track_span *spans = track->spans.items;
    size_t kept = 1;
    for (size_t i = 1; i < track->spans.count; i++)
        if (!merge(tracks, &spans[kept - 1], &spans[i]))
            spans[kept++] = spans[i];
    tracks->span_count -= track->spans.count - kept;
    track->spans.count = kept;
}

static void coarsen(struct tracks *tracks)
{
    while (tracks->span_count > MAX_SPANS + tracks->all.count && tracks->bin_ns < TIME_MAX_NS / 2) {
        tracks->bin_ns = tracks->bin_ns ? 2 * tracks->bin_ns : 125 * NS_PER_US;
        VEC_EACH (track, &tracks->all)
            compact(tracks, track);
    }
}

void tracks_add(struct tracks *tracks, uint32_t lane, uint32_t subject, struct track_span span)
{
    uint32_t key[] = {lane, subject};
    uint32_t index = intern_bytes(&tracks->keys, key, sizeof key);
    if (index == tracks->all.count)
        VEC_PUSH(&tracks->all, (struct track){lane, subject, {0}});
    struct track *track = &tracks->all.items[index];
    if (track->spans.count && merge(tracks, VEC_LAST(&track->spans), &span))
        return;
    VEC_PUSH(&track->spans, span);
    tracks->span_count++;
    coarsen(tracks);
}

bool tracks_contain(const struct tracks *tracks, uint32_t lane, uint32_t subject)
{
    uint32_t key[] = {lane, subject};
    return intern_find(&tracks->keys, key, sizeof key) != INTERN_ABSENT;
}

static void put_spans(const struct track *track, byte_vec *out)
{
    int64_t before_ns = 0;
    bytes_put_unsigned(out, track->spans.count);
    VEC_EACH (span, &track->spans) {
        bytes_put_difference(out, (uint64_t)span->start_ns, (uint64_t)before_ns);
        before_ns = span->start_ns;
    }
    VEC_EACH (span, &track->spans)
        bytes_put_unsigned(out, (uint64_t)span->busy_ns);
    /* The idle time is signed: overlapping launches can be busy for longer than their span. */
    VEC_EACH (span, &track->spans)
        bytes_put_difference(out, (uint64_t)(span->end_ns - span->start_ns),
                             (uint64_t)span->busy_ns);
    VEC_EACH (span, &track->spans)
        bytes_put_unsigned(out, span->calls);
}

void tracks_put(struct tracks *tracks, const uint32_t *lane_order, byte_vec *out)
{
    VEC_EACH (track, &tracks->all) {
        compact(tracks, track);
        bytes_put_unsigned(out, lane_order[track->lane]);
        bytes_put_unsigned(out, track->subject);
        put_spans(track, out);
    }
}

void tracks_free(struct tracks *tracks)
{
    VEC_EACH (track, &tracks->all)
        VEC_FREE(&track->spans);
    VEC_FREE(&tracks->all);
    intern_free(&tracks->keys);
}
