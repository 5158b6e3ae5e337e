#include "power/gaps/gap_checks.h"

#include "base/units.h"

#define MAX_NAMED 3

static int compare_longest_first(const void *left, const void *right)
{
    const struct span *a = left, *b = right;
    int64_t a_ns = a->until_ns - a->from_ns, b_ns = b->until_ns - b->from_ns;
    return a_ns != b_ns ? COMPARE(b_ns, a_ns) : COMPARE(a->from_ns, b->from_ns);
}

static int compare_earliest_first(const void *a, const void *b)
{
    return COMPARE(((const struct span *)a)->from_ns, ((const struct span *)b)->from_ns);
}

/* Such as "for 3.00 s, from 1.00 to 2.00 s and from 5.00 to 7.00 s". The times are as --since takes
 * them. Frees the spans, and returns a new string. */
static char *describe(span_vec *spans, const struct sensor_stats *sensor)
{
    double seconds = 0;
    VEC_EACH (span, spans)
        seconds += span_seconds(*span);
    size_t named = MIN(spans->count, MAX_NAMED);
    VEC_SORT(spans, compare_longest_first);
    qsort(spans->items, named, sizeof *spans->items, compare_earliest_first);
    int64_t origin_ns = sensor->recorded.from_ns - sensor->late_ns;
    char *text = new_string("for %s", format_seconds(seconds).text);
    for (size_t i = 0; i < named; i++)
        string_append(&text, "%s from %.2f to %.2f s", i && i + 1 == spans->count ? " and" : ",",
                      ns_to_s(spans->items[i].from_ns - origin_ns),
                      ns_to_s(spans->items[i].until_ns - origin_ns));
    if (spans->count > named)
        string_append(&text, " and %s more times, none longer",
                      format_count(spans->count - named).text);
    VEC_FREE(spans);
    return text;
}

static void push_in_range(span_vec *spans, struct span span, const struct sensor_stats *sensor)
{
    if (!span_overlap_ns(span, sensor->range))
        return;
    span = span_clip(span, sensor->range);
    if (spans->count && VEC_LAST(spans)->until_ns == span.from_ns)
        VEC_LAST(spans)->until_ns = span.until_ns;
    else
        VEC_PUSH(spans, span);
}

static void check_gaps(struct diagnostics *notes, const struct sensor_stats *sensor,
                       const char *name, bool measured)
{
    span_vec spans = {0};
    double joules[GAP_COVER_COUNT] = {0};
    VEC_EACH (gap, &sensor->gaps)
        if ((gap->cover != GAP_INTERPOLATED) == measured) {
            push_in_range(&spans, gap->span, sensor);
            joules[gap->cover] += gap->joules;
        }
    if (!spans.count)
        return;
    char *times = describe(&spans, sensor);
    if (measured)
        DIAGNOSE(notes, readings_bridged, name, times,
                 joules[GAP_BY_COUNTER] > joules[GAP_BY_POWER] ? "its energy counter"
                                                               : "its slower power readings",
                 format_si(joules[GAP_BY_COUNTER] + joules[GAP_BY_POWER], "J").text);
    else
        DIAGNOSE(notes, readings_gap, name, times, format_si(joules[GAP_INTERPOLATED], "J").text);
    free(times);
}

void gap_check(struct diagnostics *notes, const struct sensor_stats *sensor, const char *name)
{
    span_vec losses = {0};
    VEC_EACH (loss, &sensor->losses)
        push_in_range(&losses, *loss, sensor);
    if (losses.count) {
        char *times = describe(&losses, sensor);
        DIAGNOSE(notes, readings_lost, name, times);
        free(times);
    }
    check_gaps(notes, sensor, name, false);
    check_gaps(notes, sensor, name, true);
}
