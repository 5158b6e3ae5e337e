#include "power/gaps/intervals.h"

#include <math.h>

#define BIN_COUNT (64 * 64) /* 64 bins for each doubling of the interval */
#define MIN_BUFFERED_GAP_S 0.05
#define MAX_LONGEST 8192

struct interval_sum {
    double seconds;
    int64_t count;
};

struct interval_bin {
    struct interval_sum all, in_range;
    double clipped_s; /* the part of in_range that is really inside the range */
    double largest_step;
};

static size_t bin_of(int64_t interval_ns)
{
    int exponent;
    double mantissa = frexp((double)interval_ns, &exponent);
    return MIN((size_t)exponent * 64 + (size_t)((mantissa - 0.5) * 128), BIN_COUNT - 1);
}

static double min_gap_s(enum channel channel)
{
    return channel == CHANNEL_BUFFERED_MW ? MIN_BUFFERED_GAP_S : POLLED_REPEAT_S;
}

static void keep_if_long(struct intervals *intervals, struct interval interval)
{
    if (interval.silent_ns >= intervals->floor_ns)
        VEC_PUSH(&intervals->longest, interval);
    while (intervals->longest.count > MAX_LONGEST) {
        intervals->floor_ns += intervals->floor_ns / 4;
        size_t kept = 0;
        VEC_EACH (other, &intervals->longest)
            if (other->silent_ns >= intervals->floor_ns)
                intervals->longest.items[kept++] = *other;
        intervals->longest.count = kept;
    }
}

void intervals_add(struct intervals *intervals, enum channel channel, struct span range,
                   struct interval interval)
{
    struct span span = {interval.from.t_ns, interval.until.t_ns};
    if (span.until_ns <= span.from_ns)
        return;
    if (!intervals->bins) {
        intervals->bins = new_array(BIN_COUNT, sizeof *intervals->bins);
        intervals->floor_ns = s_to_ns(min_gap_s(channel));
    }
    keep_if_long(intervals, interval);
    struct interval_bin *bin = &intervals->bins[bin_of(span.until_ns - span.from_ns)];
    bin->all.seconds += span_seconds(span);
    bin->all.count++;
    if (!span_overlap_ns(span, range))
        return;
    bin->in_range.seconds += span_seconds(span);
    bin->in_range.count++;
    bin->clipped_s += ns_to_s(span_overlap_ns(span, range));
    bin->largest_step = fmax(bin->largest_step, fabs(interval.until.value - interval.from.value));
}

static double median_s(const struct interval_bin *bins, bool in_range)
{
    int64_t total = 0, below = 0;
    for (size_t i = 0; i < BIN_COUNT; i++)
        total += in_range ? bins[i].in_range.count : bins[i].all.count;
    for (size_t i = 0; total && i < BIN_COUNT; i++) {
        struct interval_sum sum = in_range ? bins[i].in_range : bins[i].all;
        below += sum.count;
        if (2 * below >= total)
            return sum.seconds / (double)sum.count;
    }
    return 0;
}

struct interval_summary intervals_summarise(const struct intervals *intervals, enum channel channel)
{
    if (!intervals->bins)
        return (struct interval_summary){.gap_after_s = min_gap_s(channel)};
    double usual_s = median_s(intervals->bins, false);
    struct interval_summary summary = {median_s(intervals->bins, true),
                                       fmax(GAP_PERIODS * usual_s, min_gap_s(channel))};
    if (summary.period_s == 0 || summary.period_s >= summary.gap_after_s)
        summary.period_s = usual_s;
    for (size_t i = bin_of(s_to_ns(summary.gap_after_s)); i < BIN_COUNT; i++)
        summary.gap_s += intervals->bins[i].clipped_s;
    return summary;
}

double intervals_steepest_w_per_s(const struct intervals *intervals, double shortest_s)
{
    double steepest = 0;
    for (size_t i = 0; intervals->bins && i < BIN_COUNT; i++) {
        const struct interval_bin *bin = &intervals->bins[i];
        if (bin->in_range.count)
            steepest = fmax(steepest, bin->largest_step /
                                          fmax(bin->in_range.seconds / (double)bin->in_range.count,
                                               shortest_s));
    }
    return steepest;
}

void intervals_free(struct intervals *intervals)
{
    free(intervals->bins);
    VEC_FREE(&intervals->longest);
    *intervals = (struct intervals){0};
}
