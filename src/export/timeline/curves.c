#include "export/timeline/curves.h"

#include <math.h>

#include "report/profile_build.h"
#include "report/row_index.h"
#include "report/views/sensor.h"
#include "resolve/stream_recording.h"

static const struct {
    const char *name, *unit;
    enum channel channel; /* CHANNEL_COUNT if it has no fixed channel */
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

/* Fitted readings arrive before the sensors have rows, so they are stored here, delta-encoded. */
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

/* Clips one curve to the range and integrates it, a segment between two readings at a time. */
struct curve_state {
    struct curve_point end; /* of the segments so far */
    struct reading last;
    bool has_last, has_segments;
    bool is_counter;
};

struct sensor_curves {
    uint32_t row;
    struct curve_state states[CURVE_KIND_COUNT];
};

struct pass {
    const struct curves *curves;
    const struct curve_sink *sink;
    struct row_index index;
    const struct host_info *info;
    VEC(struct sensor_curves) sensors; /* of the current host */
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
    struct analysis_options options = *job->options;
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

static double value_between(const struct curve_state *curve, struct reading a, struct reading b,
                            int64_t t_ns)
{
    double slope = (b.value - a.value) / ns_to_s(b.t_ns - a.t_ns);
    if (curve->is_counter)
        return slope;
    return curve->end.holds ? a.value : a.value + slope * ns_to_s(t_ns - a.t_ns);
}

/* Emits the segment's start point. Its end is emitted as the next segment's start, or when the host
 * ends. A counter's segment is drawn at `counter_w`. */
static void add_segment(const struct pass *pass, struct curve_state *curve, struct reading next,
                        double counter_w)
{
    struct reading last = curve->last;
    if (curve->has_last && next.t_ns <= last.t_ns)
        return;
    int64_t from_ns = MAX(last.t_ns, pass->info->range.from_ns);
    int64_t until_ns = MIN(next.t_ns, pass->info->range.until_ns);
    if (curve->has_last && from_ns < until_ns) {
        double first = value_between(curve, last, next, from_ns);
        double second = value_between(curve, last, next, until_ns);
        curve->end.t_ns = from_ns - pass->info->host->begin_ns;
        curve->end.value = curve->is_counter ? counter_w : first;
        pass->sink->add(pass->sink->context, &curve->end);
        curve->end.t_ns = until_ns - pass->info->host->begin_ns;
        curve->end.value = curve->is_counter ? counter_w : second;
        curve->end.area += (first + second) / 2 * ns_to_s(until_ns - from_ns);
        curve->has_segments = true;
    }
    curve->last = next;
    curve->has_last = true;
}

static struct curve_state *curve_of(const struct pass *pass, uint32_t sensor, enum curve_kind kind)
{
    return sensor < pass->sensors.count && pass->sensors.items[sensor].row != NO_ROW
               ? &pass->sensors.items[sensor].states[kind]
               : NULL;
}

static void on_power(void *pass, const struct power_event *power)
{
    struct curve_state *curve = curve_of(pass, power->sensor, CURVE_MEASURED);
    if (curve)
        add_segment(pass, curve, power->point.reading, power->point.watts);
}

static void on_sample(void *pass, const struct sample_event *sample)
{
    for (enum curve_kind kind = 0; sample->valid && !sample->is_source && kind < CURVE_KIND_COUNT;
         kind++) {
        struct curve_state *curve = curve_of(pass, sample->sensor, kind);
        struct reading reading = sample->reading;
        reading.value *= sample->channel < ENERGY_CHANNEL_COUNT ? 1 : kinds[kind].scale;
        if (curve && kinds[kind].channel == sample->channel)
            add_segment(pass, curve, reading, NAN);
    }
}

static void add_fitted(const struct pass *pass, struct sensor_curves *sensor)
{
    const struct curves *curves = pass->curves;
    const char *name = sensor_rows(curves->profile)->items[sensor->row].tally.name;
    uint32_t index = intern_find_string(&curves->fitted_names, name);
    if (index == INTERN_ABSENT)
        return;
    const byte_vec *bytes = &curves->fitted.items[index].bytes;
    struct cursor in = {bytes->items, bytes->items + bytes->count, false};
    for (struct sample sample = {0}; in.at < in.end;) {
        sample.t_ns = (int64_t)cursor_difference(&in, (uint64_t)sample.t_ns);
        sample.value = (int64_t)cursor_difference(&in, (uint64_t)sample.value);
        add_segment(pass, &sensor->states[CURVE_FITTED],
                    (struct reading){pass->info->host->begin_ns + sample.t_ns,
                                     (double)sample.value * kinds[CURVE_FITTED].scale},
                    NAN);
    }
}

static void on_begin_host(void *context, const struct host_info *info,
                          const struct region_tree *regions)
{
    (void)regions;
    struct pass *pass = context;
    pass->info = info;
    for (uint32_t i = 0; i < info->sensors.count; i++) {
        struct sensor_curves sensor = {row_index_sensor(&pass->index, info, i)};
        for (enum curve_kind kind = 0; kind < CURVE_KIND_COUNT; kind++)
            sensor.states[kind].end =
                (struct curve_point){.host = (size_t)(info->host - info->recording->hosts.items),
                                     .sensor = sensor.row,
                                     .kind = kind,
                                     .holds = kinds[kind].channel < CHANNEL_COUNT};
        struct curve_state *measured = &sensor.states[CURVE_MEASURED];
        measured->is_counter = reading_kind_of(info->sensors.items[i].best) == READING_JOULES;
        measured->end.holds = measured->is_counter;
        VEC_PUSH(&pass->sensors, sensor);
    }
}

static void on_end_host(void *context)
{
    struct pass *pass = context;
    VEC_EACH (sensor, &pass->sensors) {
        if (sensor->row != NO_ROW)
            add_fitted(pass, sensor);
        for (enum curve_kind kind = 0; kind < CURVE_KIND_COUNT; kind++)
            if (sensor->states[kind].has_segments)
                pass->sink->add(pass->sink->context, &sensor->states[kind].end);
    }
    VEC_FREE(&pass->sensors);
}

void curves_walk(const struct curves *curves, const struct curve_sink *sink)
{
    struct pass pass = {curves, sink};
    row_index_build(&pass.index, curves->profile);
    stream_recording(curves->job->recording, curves->job->options->range, (struct progress){0},
                     &(struct event_sink){.sample = on_sample,
                                          .power = on_power,
                                          .begin_host = on_begin_host,
                                          .end_host = on_end_host,
                                          .context = &pass});
    row_index_free(&pass.index);
}
