#include "attribute/live/live_analysis.h"

#include "attribute/live/range_cache.h"
#include "attribute/live/range_sums.h"

#define MIN_CACHED_NS (3 * NS_PER_S / 2)
#define MAX_QUICK_NS (60 * NS_PER_S)
#define SETTLED_NS (20 * NS_PER_S) /* about one window of an H100's readings */
#define MIN_SETTLED_NS (4 * NS_PER_S)
/* A settled range ends this early, so that the readings and launches of its margin are there. */
#define SETTLING_DELAY_NS NS_PER_S
/* A look leaves full fits to the recorder's live fit, unless they are this many times overdue. */
#define LOOK_PATIENCE 3
#define QUICK_KEPT_NS (75 * NS_PER_S)     /* for --last 60s */
#define UNJOINED_KEPT_NS (600 * NS_PER_S) /* for longer ones */

struct live_host {
    struct host_info *info;
    struct trace_host *host;
    struct range_cache cache;
    struct histories histories;
    int64_t history_until_ns; /* or 0 */
    struct progress progress;
};

static struct live_host live_open(struct host_info *info, struct progress progress)
{
    struct live_host live = {info, info->host, range_cache_open(info), .progress = progress};
    live.history_until_ns = range_cache_read_histories(&live.cache, &live.histories);
    return live;
}

static void live_close(struct live_host *live)
{
    range_cache_close(&live->cache);
    histories_free(&live->histories);
}

static int64_t length_ns(struct span span)
{
    return span.until_ns - span.from_ns;
}

static byte_vec fit_quickly(struct live_host *live, struct span span)
{
    live->histories.is_quick = true;
    return range_sums_fit(live->info->recording, live->host, span, &live->histories,
                          live->progress);
}

/* A history that holds a part of the span already would count those readings twice. */
static byte_vec fit_fully(struct live_host *live, struct span span)
{
    struct histories fresh = {0};
    bool follows = span.from_ns >= live->history_until_ns;
    live->histories.is_quick = false;
    byte_vec packed = range_sums_fit(live->info->recording, live->host, span,
                                     follows ? &live->histories : &fresh, live->progress);
    if (length_ns(span) >= MIN_CACHED_NS && span.until_ns > live->history_until_ns) {
        if (!follows) {
            histories_free(&live->histories);
            live->histories = fresh;
            fresh = (struct histories){0};
        }
        live->history_until_ns = span.until_ns;
        range_cache_write_histories(&live->cache, &live->histories, span.until_ns);
    }
    histories_free(&fresh);
    return packed;
}

/* Caches the result if later looks can use it: the start of a --last range is different each time.
 */
static byte_vec fit_missing(struct live_host *live, struct span span)
{
    bool is_quick = live->history_until_ns && length_ns(span) <= MAX_QUICK_NS;
    byte_vec packed = is_quick ? fit_quickly(live, span) : fit_fully(live, span);
    bool is_whole_run = live->info->range.from_ns == host_kept_from_ns(live->host);
    bool is_useful = !is_quick || span.until_ns == live->host->end_ns ||
                     (span.until_ns < live->info->range.until_ns &&
                      (is_whole_run || span.from_ns > live->info->range.from_ns));
    if (is_useful && length_ns(span) >= MIN_CACHED_NS)
        range_cache_add(&live->cache, span, !is_quick, &packed);
    return packed;
}

/* The best range that starts where `rest` does and lies inside it. Without one, returns NULL and
 * cuts `rest` at the start of the next. */
static const struct cached_range *next_range(const struct range_cache *cache, struct span *rest)
{
    const struct cached_range *best = NULL;
    int64_t next_ns = rest->until_ns;
    VEC_EACH (range, &cache->ranges) {
        if (range->span.from_ns < rest->from_ns || range->span.until_ns > rest->until_ns)
            continue;
        if (range->span.from_ns > rest->from_ns)
            next_ns = MIN(next_ns, range->span.from_ns);
        else if (!best || range->is_settled >= best->is_settled)
            best = range;
    }
    rest->until_ns = best ? best->span.until_ns : next_ns;
    return best;
}

/* Goes through the host's range, and fits what the cache lacks. `whole` may be NULL. */
static bool cover(struct live_host *live, struct analysis *whole, struct host_analysis *host)
{
    struct span wanted = live->info->range;
    bool added = true;
    for (int64_t t_ns = wanted.from_ns; added && t_ns < wanted.until_ns;) {
        struct span span = {t_ns, wanted.until_ns};
        const struct cached_range *range = next_range(&live->cache, &span);
        t_ns = span.until_ns;
        if (!whole && (range || length_ns(span) < MIN_CACHED_NS))
            continue;
        byte_vec packed = range ? range_cache_read(&live->cache, *range) : (byte_vec){0};
        if (range && !packed.count)
            range_cache_remove(&live->cache, (size_t)(range - live->cache.ranges.items));
        if (!packed.count)
            packed = fit_missing(live, span);
        added = !whole || range_sums_add(&packed, whole, host);
        VEC_FREE(&packed);
    }
    return added;
}

/* The latest run of adjacent quick ranges after the history's end. */
static struct span unsettled_span(const struct live_host *live)
{
    struct span span = {0};
    VEC_EACH (range, &live->cache.ranges) {
        if (range->is_settled || range->span.from_ns < live->history_until_ns ||
            range->span.until_ns > live->host->end_ns - SETTLING_DELAY_NS)
            continue;
        if (range->span.from_ns > span.until_ns + SETTLED_NS || !span.from_ns)
            span.from_ns = range->span.from_ns;
        span.until_ns = MAX(span.until_ns, range->span.until_ns);
    }
    if (span.from_ns && span.from_ns < live->history_until_ns + SETTLED_NS)
        span.from_ns = live->history_until_ns;
    return span;
}

/* Quick fits are only as good as the history, and a few seconds of work are too few to find the
 * sensor's clock. So the program's first work is fitted again whenever there is twice as much of
 * it, until that is as long as any settled range. */
static void settle(struct live_host *live, int64_t patience)
{
    struct span span = unsettled_span(live);
    int64_t began_ns = histories_work_began_ns(&live->histories);
    int64_t known_ns = began_ns ? live->history_until_ns - began_ns : 0;
    bool is_young = known_ns < SETTLED_NS - MIN_SETTLED_NS;
    int64_t due_ns = is_young ? CLAMP(known_ns, MIN_SETTLED_NS, SETTLED_NS - known_ns) : SETTLED_NS;
    if (length_ns(span) < patience * due_ns)
        return;
    is_young &= began_ns && span.from_ns == live->history_until_ns;
    VEC_EACH (range, &live->cache.ranges)
        if (is_young && range->is_settled && span_contains(range->span, began_ns) &&
            length_ns(range->span) <= MAX_QUICK_NS)
            span.from_ns = range->span.from_ns;
    byte_vec packed = fit_fully(live, span);
    range_cache_add(&live->cache, span, true, &packed);
    VEC_FREE(&packed);
}

static bool lies_in_settled(const struct range_cache *cache, const struct cached_range *inner)
{
    VEC_EACH (range, &cache->ranges)
        if (range != inner && range->is_settled && range->span.from_ns <= inner->span.from_ns &&
            range->span.until_ns >= inner->span.until_ns)
            return true;
    return false;
}

static void remove_replaced(struct live_host *live)
{
    for (size_t i = live->cache.ranges.count; i-- > 0;) {
        const struct cached_range *range = &live->cache.ranges.items[i];
        if ((range->is_settled || range->span.until_ns < live->host->end_ns - QUICK_KEPT_NS) &&
            lies_in_settled(&live->cache, range))
            range_cache_remove(&live->cache, i);
    }
}

/* When --keep deletes a piece, the ranges that reach into it are lost. */
static bool holds_start_of_piece(const struct live_host *live, struct span span)
{
    VEC_EACH (file, &live->host->files)
        VEC_EACH (piece, &live->info->recording->files.items[*file].pieces)
            if (piece->from_ns > span.from_ns && piece->from_ns < span.until_ns)
                return true;
    return false;
}

static bool join(struct live_host *live, size_t first)
{
    struct cached_range a = live->cache.ranges.items[first],
                        b = live->cache.ranges.items[first + 1];
    struct span span = {a.span.from_ns, b.span.until_ns};
    if (a.span.until_ns != b.span.from_ns || holds_start_of_piece(live, span))
        return false;
    byte_vec earlier = range_cache_read(&live->cache, a), later = range_cache_read(&live->cache, b);
    byte_vec both = earlier.count && later.count
                        ? range_sums_join(live->info->recording, live->host, &earlier, &later)
                        : (byte_vec){0};
    bool joined = both.count && range_cache_add(&live->cache, span, true, &both);
    if (joined)
        remove_replaced(live);
    VEC_FREE(&earlier);
    VEC_FREE(&later);
    VEC_FREE(&both);
    return joined;
}

static void tidy(struct live_host *live)
{
    remove_replaced(live);
    int64_t old_ns = live->host->end_ns - UNJOINED_KEPT_NS;
    for (size_t i = 0; i + 1 < live->cache.ranges.count &&
                       live->cache.ranges.items[i + 1].span.until_ns < old_ns;)
        i += !join(live, i);
}

bool live_applies(const struct recording *recording, const struct analysis_options *options)
{
    VEC_EACH (file, &recording->files)
        if (file->recorder.replay) /* its bursts bear on all of the run */
            return false;
    return options->uses_live_cache && !options->only_totals && !options->deadline_ns &&
           recording_state(recording) == RECORDING_RUNNING;
}

bool live_analysis(struct analysis *whole)
{
    bool added = true;
    VEC_EACH (host, &whole->hosts) {
        if (!added || length_ns(host->info.range) <= 0)
            return false;
        struct live_host live = live_open(&host->info, whole->options->progress);
        settle(&live, LOOK_PATIENCE);
        tidy(&live);
        range_sums_begin(host);
        added = cover(&live, whole, host);
        live_close(&live);
    }
    return added;
}

int64_t live_update(struct recording *recording, struct trace_host *host)
{
    struct host_info info;
    host_info_build(&info, recording, host, (struct time_range){0});
    struct live_host live = live_open(&info, (struct progress){0});
    int64_t until_ns = host->begin_ns;
    if (live.cache.folder_fd >= 0) {
        cover(&live, NULL, NULL);
        settle(&live, 1);
        tidy(&live);
    }
    VEC_EACH (range, &live.cache.ranges)
        until_ns = MAX(until_ns, range->span.until_ns);
    live_close(&live);
    host_info_free(&info);
    return until_ns - host->begin_ns;
}

void live_load_histories(struct recording *recording, struct time_range range,
                         struct histories *histories)
{
    histories->is_quick = true;
    VEC_EACH (host, &recording->hosts) {
        struct host_info info;
        host_info_build(&info, recording, host, range);
        if (length_ns(info.range) <= MAX_QUICK_NS) {
            struct range_cache cache = range_cache_open(&info);
            range_cache_read_histories(&cache, histories);
            range_cache_close(&cache);
        }
        host_info_free(&info);
    }
}
