#include "import/haul.h"

#include <stdarg.h>

#include "base/text.h"

bool haul_open(struct haul *haul, const struct given_settings *given, struct error *error)
{
    *haul = (struct haul){.given = given};
    return spool_open(&haul->samples, sizeof(struct spooled_sample), error) &&
           spool_open(&haul->launches, sizeof(struct spooled_launch), error) &&
           spool_open(&haul->marks, sizeof(struct spooled_mark), error);
}

static void source_free(struct source *source)
{
    json_decref(source->metadata);
    VEC_FREE(&source->sensors);
    VEC_FREE(&source->devices);
    VEC_FREE(&source->regions);
    VEC_FREE(&source->marks.runs);
    VEC_FREE(&source->samples.runs);
    VEC_FREE(&source->launches.runs);
    free(source);
}

void haul_close(struct haul *haul)
{
    VEC_EACH (source, &haul->sources)
        source_free(*source);
    VEC_FREE(&haul->sources);
    intern_free(&haul->strings);
    intern_free(&haul->sites);
    intern_free(&haul->mark_sites);
    spool_close(&haul->marks);
    spool_close(&haul->samples);
    spool_close(&haul->launches);
    string_vec_free(&haul->notes);
}

const char *haul_text(struct haul *haul, const char *text)
{
    return intern_key(&haul->strings, intern_string(&haul->strings, text));
}

void haul_note(struct haul *haul, const char *format, ...)
{
    char text[sizeof(struct error)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    VEC_EACH (note, &haul->notes)
        if (text_equal(*note, text))
            return;
    VEC_PUSH(&haul->notes, copy_string(text));
}

struct source *haul_add_source(struct haul *haul, const char *path)
{
    struct source source = {.haul = haul,
                            .path = haul_text(haul, path),
                            .settings = settings_for(haul->given, path),
                            .host = "",
                            .program = "imported",
                            .rank = RANK_NONE,
                            .worked = NO_PERIOD,
                            .traced = NO_PERIOD};
    VEC_PUSH(&haul->sources, copy_array(&source, 1, sizeof source));
    return *VEC_LAST(&haul->sources);
}

void haul_drop_source(struct haul *haul)
{
    source_free(haul->sources.items[--haul->sources.count]);
}

uint32_t source_add_sensor(struct source *source, const struct sensor_info *info, int64_t index)
{
    struct log_sensor sensor = {*info, index, .repeated = NO_PERIOD};
    for (size_t i = 0; i < CHANNEL_COUNT; i++)
        sensor.channels[i] = NO_PERIOD;
    VEC_PUSH(&source->sensors, sensor);
    return (uint32_t)source->sensors.count - 1;
}

void source_add_sample(struct source *source, uint32_t sensor, enum channel channel,
                       struct sample sample)
{
    struct period *period = &source->sensors.items[sensor].channels[channel];
    *period = period_around(*period, (struct period){sample.t_ns, sample.t_ns});
    spool_add(&source->haul->samples, &source->samples,
              &(struct spooled_sample){sample, sensor, channel});
}

static void know_device(struct source *source, uint32_t ordinal)
{
    VEC_EACH (device, &source->devices)
        if (device->ordinal == ordinal)
            return;
    VEC_PUSH(&source->devices, (struct trace_device){ordinal, "", NULL});
}

void source_add_launch(struct source *source, struct site site, struct activity activity)
{
    struct haul *haul = source->haul;
    site.name = haul_text(haul, site.name);
    know_device(source, site.config.device);
    if (activity.end_ns < activity.start_ns)
        activity.end_ns = 0;
    if (activity_is_timed(&activity))
        source->worked =
            period_around(source->worked, (struct period){activity.start_ns, activity.end_ns});
    spool_add(&haul->launches, &source->launches,
              &(struct spooled_launch){activity, intern_bytes(&haul->sites, &site, sizeof site)});
}

void source_add_mark(struct source *source, struct mark_site site, struct mark mark)
{
    struct haul *haul = source->haul;
    site.name = haul_text(haul, site.name);
    spool_add(&haul->marks, &source->marks,
              &(struct spooled_mark){mark, intern_bytes(&haul->mark_sites, &site, sizeof site)});
}

/* A nanosecond late, so that it lies within a region that began at the same rounded time. */
void source_add_call(struct source *source, uint32_t thread, int64_t t_ns, uint64_t correlation)
{
    source_add_mark(source, (struct mark_site){"", .thread = thread, .type = {MARK_LAUNCH}},
                    (struct mark){t_ns + 1, correlation});
}

void source_add_region(struct source *source, const char *name, uint32_t thread,
                       struct period period)
{
    char *cut = new_string("%.*s", LONGEST_REGION_NAME, name);
    if (period_exists(period))
        VEC_PUSH(&source->regions,
                 (struct log_region){period, haul_text(source->haul, cut), thread});
    free(cut);
}

struct period source_extent(const struct source *source)
{
    struct period extent = period_around(source->worked, source->traced);
    VEC_EACH (region, &source->regions)
        extent = period_around(extent, region->period);
    VEC_EACH (sensor, &source->sensors)
        for (size_t channel = 0; channel < CHANNEL_COUNT; channel++)
            extent = period_around(extent, sensor->channels[channel]);
    return extent;
}

void source_move(struct source *source, int64_t by_ns)
{
    struct period extent = source_extent(source);
    if (!period_exists(extent))
        return;
    by_ns = CLAMP(by_ns, TIME_MIN_NS - extent.from_ns, TIME_MAX_NS - extent.until_ns);
    source->shift_ns += by_ns;
    source->worked = period_moved(source->worked, by_ns);
    source->traced = period_moved(source->traced, by_ns);
    VEC_EACH (region, &source->regions)
        region->period = period_moved(region->period, by_ns);
    VEC_EACH (sensor, &source->sensors)
        for (size_t channel = 0; channel < CHANNEL_COUNT; channel++)
            sensor->channels[channel] = period_moved(sensor->channels[channel], by_ns);
}

struct period log_sensor_period(const struct log_sensor *sensor)
{
    struct period best = NO_PERIOD;
    for (size_t channel = ENERGY_CHANNEL_COUNT; channel-- > 0;)
        if (period_exists(sensor->channels[channel]) &&
            period_length_ns(sensor->channels[channel]) >= period_length_ns(best) / 5 * 4)
            best = sensor->channels[channel];
    return best;
}

struct period source_measured(const struct source *source)
{
    struct period measured = NO_PERIOD;
    VEC_EACH (sensor, &source->sensors)
        if (!sensor->left_out)
            measured = period_around(measured, log_sensor_period(sensor));
    return measured;
}

struct period source_period(const struct source *source)
{
    return period_around(source_measured(source), source->worked);
}
