#include "export/curves.h"

#include <math.h>

#include "base/text.h"
#include "power/sensor_stats.h"
#include "trace/chunk_walk.h"

static const struct {
    const char *name, *unit;
    enum channel channel; /* CHANNEL_COUNT where there is no one channel */
    double scale;
} kinds[CURVE_KIND_COUNT] = {
    [CURVE_MEASURED] = {"measured", "W", CHANNEL_COUNT, 1e-3},
    [CURVE_FITTED] = {"fitted", "W", CHANNEL_COUNT, 1e-3},
    [CURVE_INSTANT] = {"instant", "W", CHANNEL_INSTANT_MW, 1e-3},
    [CURVE_AVERAGE] = {"average", "W", CHANNEL_AVERAGE_MW, 1e-3},
    [CURVE_MEMORY] = {"memory", "W", CHANNEL_MEMORY_AVERAGE_MW, 1e-3},
    [CURVE_TEMPERATURE] = {"temperature", "°C", CHANNEL_TEMP_C, 1},
    [CURVE_CLOCK] = {"clock", "MHz", CHANNEL_SM_MHZ, 1},
};

/* The fit tells of its readings before the sensors have rows, so they wait here, as differences. */
struct fitted_log {
    byte_vec bytes;
    struct sample last;
};

struct curves {
    const struct export_job *job;
    struct profile *profile;
    struct intern fitted_names;
    VEC(struct fitted_log) fitted; /* by name */
};

/* Draws one curve, a segment between two readings at a time. */
struct pen {
    struct curve_point end; /* of what has been drawn */
    struct reading last;
    bool has_last, has_drawn, is_counter;
    struct sample_filter filter;
};

struct sensor_pens {
    const struct curve_sink *sink;
    const struct sensor_row *row;
    struct span range;
    struct pen pens[CURVE_KIND_COUNT];
};

struct host_pass {
    const struct trace_host *host;
    struct intern ids;
    VEC(struct sensor_pens) sensors; /* by ID */
};

const char *curve_kind_name(enum curve_kind kind)
{
    return kinds[kind].name;
}

const char *curve_kind_unit(enum curve_kind kind)
{
    return kinds[kind].unit;
}

static void log_fitted(void *context, const char *sensor, double t_s, double measured_w,
                       double fitted_w)
{
    (void)measured_w;
    struct curves *curves = context;
    size_t index = intern_string(&curves->fitted_names, sensor);
    VEC_EXTEND(&curves->fitted, index + 1);
    struct fitted_log *log = &curves->fitted.items[index];
    struct sample sample = {llround(t_s * 1e9), llround(fitted_w / kinds[CURVE_FITTED].scale)};
    bytes_put_difference(&log->bytes, (uint64_t)sample.t_ns, (uint64_t)log->last.t_ns);
    bytes_put_difference(&log->bytes, (uint64_t)sample.value, (uint64_t)log->last.value);
    log->last = sample;
}

struct curves *curves_fit(const struct export_job *job, struct profile **profile)
{
    struct curves *curves = new_array(1, sizeof *curves);
    struct profile_options options = *job->options;
    options.on_fitted = log_fitted;
    options.context = curves;
    curves->job = job;
    curves->profile = *profile = profile_build(job->recording, &options);
    return curves;
}

void curves_free(struct curves *curves)
{
    VEC_EACH (log, &curves->fitted)
        VEC_FREE(&log->bytes);
    VEC_FREE(&curves->fitted);
    intern_free(&curves->fitted_names);
    free(curves);
}

static double value_between(const struct pen *pen, struct reading a, struct reading b, int64_t t_ns)
{
    double slope = (b.value - a.value) / ns_to_s(b.t_ns - a.t_ns);
    if (pen->is_counter)
        return slope;
    return pen->end.holds ? a.value : a.value + slope * ns_to_s(t_ns - a.t_ns);
}

/* Gives the segment's start. Its end is the next one's start, or is given by lift_pens(). */
static void draw_to(const struct sensor_pens *sensor, struct pen *pen, struct reading next)
{
    struct reading last = pen->last;
    if (pen->has_last && next.t_ns <= last.t_ns)
        return;
    int64_t from_ns = MAX(last.t_ns, sensor->range.from_ns);
    int64_t until_ns = MIN(next.t_ns, sensor->range.until_ns);
    if (pen->has_last && from_ns < until_ns) {
        double first = value_between(pen, last, next, from_ns);
        pen->end.t_ns = from_ns;
        pen->end.value = first;
        sensor->sink->take(sensor->sink->context, &pen->end);
        pen->end.t_ns = until_ns;
        pen->end.value = value_between(pen, last, next, until_ns);
        pen->end.area += (first + pen->end.value) / 2 * ns_to_s(until_ns - from_ns);
        pen->has_drawn = true;
    }
    pen->last = next;
    pen->has_last = true;
}

static void lift_pens(const struct sensor_pens *sensor)
{
    for (enum curve_kind kind = 0; kind < CURVE_KIND_COUNT; kind++)
        if (sensor->pens[kind].has_drawn)
            sensor->sink->take(sensor->sink->context, &sensor->pens[kind].end);
}

static struct pen *pen_of(struct sensor_pens *sensor, enum channel channel)
{
    if (text_equal(channel_name(channel), sensor->row->source))
        return &sensor->pens[CURVE_MEASURED];
    for (enum curve_kind kind = 0; kind < CURVE_KIND_COUNT; kind++)
        if (kinds[kind].channel == channel)
            return &sensor->pens[kind];
    return NULL;
}

static void take_samples(void *context, const char *sensor_id, enum channel channel,
                         const struct sample *samples, size_t count)
{
    struct host_pass *pass = context;
    uint32_t index = intern_find_string(&pass->ids, sensor_id);
    struct sensor_pens *sensor = index == INTERN_ABSENT ? NULL : &pass->sensors.items[index];
    struct pen *pen = sensor ? pen_of(sensor, channel) : NULL;
    if (!pen)
        return;
    const struct sensor_info info = {.limit_w = sensor->row->limit_watts};
    for (size_t i = 0; i < count; i++) {
        struct sample sample = {samples[i].t_ns - pass->host->begin_ns, samples[i].value};
        struct reading reading = {sample.t_ns, (double)sample.value * kinds[pen->end.kind].scale};
        if (channel >= ENERGY_CHANNEL_COUNT ||
            sample_filter_apply(&pen->filter, &info, channel, sample, &reading))
            draw_to(sensor, pen, reading);
    }
}

static void replay_fitted(const struct curves *curves, struct sensor_pens *sensor)
{
    uint32_t index = intern_find_string(&curves->fitted_names, sensor->row->tally.name);
    if (index == INTERN_ABSENT)
        return;
    const byte_vec *bytes = &curves->fitted.items[index].bytes;
    struct cursor in = {bytes->items, bytes->items + bytes->count, false};
    for (struct sample sample = {0}; in.at < in.end;) {
        sample.t_ns = (int64_t)cursor_difference(&in, (uint64_t)sample.t_ns);
        sample.value = (int64_t)cursor_difference(&in, (uint64_t)sample.value);
        draw_to(sensor, &sensor->pens[CURVE_FITTED],
                (struct reading){sample.t_ns, (double)sample.value * kinds[CURVE_FITTED].scale});
    }
}

static struct sensor_pens pens_of(const struct curves *curves, const struct trace_host *host,
                                  size_t row, const struct curve_sink *sink)
{
    const struct profile_options *options = curves->job->options;
    struct sensor_pens sensor = {.sink = sink,
                                 .row = &curves->profile->sensors.items[row],
                                 .range = {options->since_ns, host->end_ns - host->begin_ns}};
    if (options->until_ns)
        sensor.range.until_ns = MIN(sensor.range.until_ns, options->until_ns);
    for (enum curve_kind kind = 0; kind < CURVE_KIND_COUNT; kind++)
        sensor.pens[kind].end =
            (struct curve_point){.host = (size_t)(host - curves->job->recording->hosts.items),
                                 .sensor = row,
                                 .kind = kind,
                                 .holds = kinds[kind].channel < CHANNEL_COUNT};
    struct pen *measured = &sensor.pens[CURVE_MEASURED];
    measured->is_counter = text_equal(sensor.row->source, channel_name(CHANNEL_ENERGY_MJ));
    measured->end.holds = measured->is_counter;
    return sensor;
}

static void walk_curves_of(const struct curves *curves, struct trace_host *host,
                           const struct curve_sink *sink)
{
    struct host_pass pass = {.host = host};
    for (size_t i = 0; i < curves->profile->sensors.count; i++) {
        const struct sensor_row *row = &curves->profile->sensors.items[i];
        if (text_equal(row->host, host->name) &&
            intern_string(&pass.ids, row->id) == pass.sensors.count)
            VEC_PUSH(&pass.sensors, pens_of(curves, host, i, sink));
    }
    walk_host(curves->job->recording, host,
              &(struct walker){.samples = take_samples, .context = &pass});
    VEC_EACH (sensor, &pass.sensors) {
        replay_fitted(curves, sensor);
        lift_pens(sensor);
    }
    VEC_FREE(&pass.sensors);
    intern_free(&pass.ids);
}

void curves_walk(const struct curves *curves, const struct curve_sink *sink)
{
    VEC_EACH (host, &curves->job->recording->hosts)
        walk_curves_of(curves, host, sink);
}
