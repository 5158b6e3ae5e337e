#include "import/merge/write_events.h"

#include <math.h>

#include "base/units.h"

/* NVML updates a polled value at least every 100 ms, so a value that lasts longer was measured
 * again. */
#define FRESH_AFTER_NS (150 * NS_PER_MS)
#define PLATEAU_NS (250 * NS_PER_MS)

/* The readings that share one timestamp, which are averaged. */
struct mean {
    int64_t t_ns, count;
    double sum;
    bool differ;
};

struct series_state {
    struct mean mean;
    bool started;
    struct sample latest;
    int64_t written_ns, changed_ns;
};

struct event_writer {
    struct source *source;
    struct writer *writer;
    struct series_state *series; /* by sensor, then channel */
    uint64_t averaged_times;     /* the number of timestamps whose readings differed */
    bool drops_repeats;
};

static int64_t shifted(const struct source *source, int64_t t_ns)
{
    int64_t sum_ns = t_ns + source->shift_ns;
    return CLAMP(sum_ns, 0, TIME_MAX_NS);
}

/* Writes the series' latest sample, unless it is already written. */
static void write_latest(const struct event_writer *out, size_t index)
{
    struct series_state *series = &out->series[index];
    if (series->started && series->written_ns != series->latest.t_ns)
        writer_add_sample(out->writer, out->source->sensors.items[index / CHANNEL_COUNT].info.id,
                          index % CHANNEL_COUNT, series->latest);
    series->written_ns = series->latest.t_ns;
}

/* Writes the pending mean. A value that lasted for PLATEAU_NS was steady rather than stale, so the
 * end of the plateau is written too. */
static void flush_mean(struct event_writer *out, size_t index)
{
    struct series_state *series = &out->series[index];
    struct mean mean = series->mean;
    if (!mean.count)
        return;
    series->mean = (struct mean){0};
    out->averaged_times += mean.differ;
    struct sample sample = {mean.t_ns, llround(mean.sum / (double)mean.count)};
    bool changed = !series->started || sample.value != series->latest.value;
    if (changed && llabs(series->latest.t_ns - series->changed_ns) >= PLATEAU_NS)
        write_latest(out, index);
    series->written_ns = series->started ? series->written_ns : TIME_MIN_NS;
    series->changed_ns = changed ? sample.t_ns : series->changed_ns;
    series->latest = sample;
    series->started = true;
    if (changed || !out->drops_repeats || llabs(sample.t_ns - series->written_ns) >= FRESH_AFTER_NS)
        write_latest(out, index);
}

static void write_sample(void *context, const void *record)
{
    struct event_writer *out = context;
    const struct spilled_sample *spilled = record;
    const struct log_sensor *sensor = &out->source->sensors.items[spilled->sensor];
    struct sample sample = {shifted(out->source, spilled->sample.t_ns), spilled->sample.value};
    if (sensor->excluded ||
        range_exists(range_intersection(sensor->duplicate_range,
                                        (struct time_range){sample.t_ns, sample.t_ns})))
        return;
    if (!out->source->polled ||
        (spilled->channel != CHANNEL_INSTANT_MW && spilled->channel != CHANNEL_AVERAGE_MW)) {
        writer_add_sample(out->writer, sensor->info.id, spilled->channel, sample);
        return;
    }
    size_t index = (size_t)spilled->sensor * CHANNEL_COUNT + spilled->channel;
    struct mean *mean = &out->series[index].mean;
    if (mean->t_ns != sample.t_ns)
        flush_mean(out, index);
    mean->differ |= mean->sum != (double)sample.value * (double)mean->count;
    mean->t_ns = sample.t_ns;
    mean->sum += (double)sample.value;
    mean->count++;
}

static void write_launch(void *context, const void *record)
{
    const struct event_writer *out = context;
    const struct spilled_launch *spilled = record;
    struct activity activity = spilled->activity;
    activity.start_ns = shifted(out->source, activity.start_ns);
    if (activity_is_timed(&activity))
        activity.end_ns = shifted(out->source, activity.end_ns);
    struct site site =
        *(const struct site *)intern_key(&out->source->session->sites, (uint32_t)spilled->site);
    site.config.kind = out->source->on_host ? ACTIVITY_HOST_KERNEL : site.config.kind;
    writer_add_activity(out->writer, &site, &activity);
}

static void write_mark(void *context, const void *record)
{
    const struct event_writer *out = context;
    const struct spilled_mark *spilled = record;
    writer_add_mark(out->writer,
                    intern_key(&out->source->session->mark_sites, (uint32_t)spilled->site),
                    (struct mark){shifted(out->source, spilled->mark.t_ns), spilled->mark.value});
}

/* Where a region begins or ends. */
struct edge {
    const struct log_region *region;
    int64_t t_ns;
    bool begins;
};

/* Order at equal times: ends, then beginnings from the outermost inwards, then the ends of empty
 * regions. */
static int compare_edges(const void *left, const void *right)
{
    const struct edge *a = left, *b = right;
    int64_t a_ns = range_length_ns(a->region->range), b_ns = range_length_ns(b->region->range);
    int a_order = a->begins ? 1 : a_ns ? 0 : 2, b_order = b->begins ? 1 : b_ns ? 0 : 2;
    if (a->t_ns != b->t_ns)
        return COMPARE(a->t_ns, b->t_ns);
    if (a_order != b_order)
        return COMPARE(a_order, b_order);
    return (a->begins ? 1 : -1) *
           (a_ns != b_ns ? COMPARE(b_ns, a_ns) : COMPARE(a->region, b->region));
}

/* Each instance gets its own stack ID, so that its end matches it even if regions overlap without
 * nesting. */
static void write_regions(const struct source *source, struct writer *writer)
{
    VEC(struct edge) edges = {0};
    VEC_EACH (region, &source->regions) {
        VEC_PUSH(&edges, (struct edge){region, MAX(region->range.from_ns, 0), true});
        VEC_PUSH(&edges, (struct edge){region, MAX(region->range.until_ns, 0), false});
    }
    VEC_SORT(&edges, compare_edges);
    VEC_EACH (edge, &edges) {
        struct mark_site site = {edge->begins ? edge->region->name : "",
                                 .thread = edge->region->thread,
                                 .type = {edge->begins ? MARK_BEGIN : MARK_END}};
        writer_add_mark(
            writer, &site,
            (struct mark){edge->t_ns, (uint64_t)(edge->region - source->regions.items)});
    }
    VEC_FREE(&edges);
}

bool write_events(struct source *source, struct writer *writer, struct error *error)
{
    struct import_session *session = source->session;
    size_t series_count = source->sensors.count * CHANNEL_COUNT;
    /* The estimator would count each repeated value as a new measurement. Without launches nothing
     * is fitted, so the log is kept as it is. */
    struct event_writer out = {source, writer, new_array(series_count, sizeof *out.series),
                               .drops_repeats = session->launches.count > 0};
    bool written = spill_read(&session->samples, &source->samples, write_sample, &out, error) &&
                   spill_read(&session->launches, &source->launches, write_launch, &out, error) &&
                   spill_read(&session->marks, &source->marks, write_mark, &out, error);
    write_regions(source, writer);
    for (size_t i = 0; i < series_count; i++) {
        flush_mean(&out, i);
        write_latest(&out, i);
    }
    if (out.averaged_times)
        import_note(
            session,
            "%s has different readings under one time, %s times, which were averaged; if its times "
            "were rounded, save it with milliseconds, and if several GPUs take turns in it, give "
            "--gpus",
            source->path, format_count(out.averaged_times).text);
    free(out.series);
    return written;
}
