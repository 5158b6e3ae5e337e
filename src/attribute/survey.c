/* The first pass: what each sensor measured, and which of them make up the total. */
#include "attribute/analysis.h"
#include "power/sensor_role.h"
#include "trace/chunk_walk.h"

struct survey {
    const struct analysis *analysis;
    struct host_info *info;
};

static void take_samples(void *context, const char *sensor_id, enum channel channel,
                         const struct sample *samples, size_t count)
{
    struct host_info *info = ((struct survey *)context)->info;
    uint32_t sensor = host_info_sensor(info, sensor_id);
    for (size_t i = 0; i < count; i++)
        sensor_stats_add(&info->sensors.items[sensor], channel, samples[i]);
}

static bool is_in_time(void *context, int64_t complete_until_ns)
{
    return complete_until_ns == TIME_MAX_NS ||
           !analysis_is_overdue(((struct survey *)context)->analysis);
}

static bool saw_any_context(const struct host_info *info)
{
    VEC_EACH (process, &info->processes)
        VEC_EACH (device, &process->devices)
            if (device->contexts.count || info->imported)
                return true;
    return false;
}

static enum sensor_domain domain_of(const struct host_info *info, const struct sensor_stats *sensor)
{
    if (!sensor_is_part(info->sensors.items, info->sensors.count, sensor))
        return DOMAIN_NONE;
    return sensor_is_gpu(&sensor->info) ? DOMAIN_DEVICE : DOMAIN_HOST;
}

/* Of the GPUs, those that the program used; or all, if it was not seen to use any. */
static void choose_counted(struct host_analysis *host)
{
    const struct host_info *info = &host->info;
    bool saw_any = saw_any_context(info);
    VEC_EACH (sensor, &info->sensors)
        sensor->unused = saw_any && sensor_is_gpu(&sensor->info) &&
                         !host_info_uses(info, (uint32_t)(sensor - info->sensors.items));
    sensor_roles_assign(info->sensors.items, info->sensors.count);
    VEC_EACH (sensor, &info->sensors) {
        VEC_PUSH(&host->counted, sensor->role == SENSOR_COUNTED);
        VEC_PUSH(&host->domains, domain_of(info, sensor));
    }
}

void analysis_read_metadata(const struct analysis *analysis, struct host_analysis *host,
                            const struct trace_host *source)
{
    const struct profile_options *options = analysis->options;
    struct span range = {MIN(source->begin_ns + options->since_ns, source->end_ns), source->end_ns};
    if (options->until_ns)
        range.until_ns = CLAMP(source->begin_ns + options->until_ns, range.from_ns, source->end_ns);
    host_info_build(&host->info, analysis->recording, source, range);
}

bool analysis_survey(struct analysis *analysis, struct host_analysis *host,
                     struct trace_host *source)
{
    analysis_read_metadata(analysis, host, source);
    struct survey survey = {analysis, &host->info};
    if (!walk_host(analysis->recording, source,
                   &(struct walker){take_samples, NULL, is_in_time, &survey}))
        return false;
    VEC_EACH (sensor, &host->info.sensors) {
        sensor_stats_finish(sensor);
        sensor_stats_drop_histograms(sensor);
    }
    choose_counted(host);
    VEC_EXTEND(&host->fits, host->info.sensors.count);
    return true;
}
