#include "resolve/sensor_survey.h"

#include "power/gaps/gap_fill.h"
#include "power/sensor_role.h"
#include "resolve/sensor_losses.h"
#include "trace/chunk_walk.h"

struct survey {
    struct host_info *info;
    int64_t deadline_ns;
    VEC(int64_t) failed_ns; /* by sensor: the time of its last failed read */
    struct gap_fill *fills; /* by sensor */
};

static void on_samples(void *context, const char *sensor_id, enum channel channel,
                       const struct sample *samples, size_t count)
{
    struct survey *survey = context;
    struct host_info *info = survey->info;
    uint32_t sensor = host_info_sensor(info, sensor_id);
    VEC_EXTEND(&survey->failed_ns, info->sensors.count);
    for (size_t i = 0; i < count; i++) {
        if (channel == CHANNEL_FAILED_READS && samples[i].value > 0)
            survey->failed_ns.items[sensor] = samples[i].t_ns;
        if (channel != CHANNEL_FAILED_READS || span_contains(info->selected, samples[i].t_ns))
            sensor_stats_add(&info->sensors.items[sensor], channel, samples[i]);
    }
}

static void on_samples_again(void *context, const char *sensor_id, enum channel channel,
                             const struct sample *samples, size_t count)
{
    struct survey *survey = context;
    uint32_t sensor = intern_find_string(&survey->info->sensor_ids, sensor_id);
    for (size_t i = 0; sensor != INTERN_ABSENT && i < count; i++)
        gap_fill_add(&survey->fills[sensor], channel, samples[i]);
}

static bool walk_samples(struct survey *survey, struct walker walker)
{
    const struct host_info *info = survey->info;
    walker.context = survey;
    walker.deadline_ns = survey->deadline_ns;
    walker.wanted = host_info_sample_span(info);
    return walk_host(info->recording, info->host, &walker);
}

static bool saw_any_context(const struct host_info *info)
{
    VEC_EACH (process, &info->processes)
        VEC_EACH (device, &process->devices)
            if (device->contexts.count || info->imported)
                return true;
    return false;
}

static void finish_sensors(struct host_info *info)
{
    /* If the program was not seen to use any GPU, all of them count. */
    bool saw_any = saw_any_context(info);
    for (uint32_t i = 0; i < info->sensors.count; i++) {
        struct sensor_stats *sensor = &info->sensors.items[i];
        sensor->recorded = (struct span){info->host->begin_ns, info->host->end_ns};
        sensor->late_ns = info->host->late_ns;
        sensor->fills_gaps = true;
        sensor_stats_finish(sensor);
        /* The percentiles of a running host's ranges must add up. */
        if (!info->host->running)
            sensor_stats_drop_histograms(sensor);
        sensor->unused = saw_any && sensor_is_gpu(&sensor->info) && !host_info_uses(info, i);
    }
}

/* Reads the samples again only if there is a gap to fill. */
static bool fill_gaps(struct survey *survey)
{
    struct host_info *info = survey->info;
    survey->fills = new_array(info->sensors.count, sizeof *survey->fills);
    bool has_gaps = false;
    for (size_t i = 0; i < info->sensors.count; i++)
        has_gaps |= gap_fill_open(&survey->fills[i], &info->sensors.items[i]);
    bool finished = !has_gaps || walk_samples(survey, (struct walker){on_samples_again});
    for (size_t i = 0; i < info->sensors.count; i++) {
        if (finished)
            gap_fill_apply(&survey->fills[i]);
        gap_fill_close(&survey->fills[i]);
    }
    free(survey->fills);
    return finished;
}

bool sensor_survey(struct host_info *info, int64_t deadline_ns)
{
    struct survey survey = {info, deadline_ns};
    bool finished = walk_samples(&survey, (struct walker){on_samples});
    if (finished) {
        finish_sensors(info);
        VEC_EXTEND(&survey.failed_ns, info->sensors.count);
        finished = fill_gaps(&survey);
        sensor_roles_assign(info->sensors.items, info->sensors.count);
        finished = finished && sensor_losses_find(info, survey.failed_ns.items, deadline_ns);
    }
    VEC_FREE(&survey.failed_ns);
    return finished;
}
