#include "resolve/sensor_survey.h"

#include "power/sensor_role.h"
#include "trace/chunk_walk.h"

struct survey {
    struct host_info *info;
    int64_t deadline_ns;
};

static void on_samples(void *context, const char *sensor_id, enum channel channel,
                       const struct sample *samples, size_t count)
{
    struct host_info *info = ((struct survey *)context)->info;
    uint32_t sensor = host_info_sensor(info, sensor_id);
    for (size_t i = 0; i < count; i++)
        sensor_stats_add(&info->sensors.items[sensor], channel, samples[i]);
}

static bool is_in_time(void *context, int64_t complete_until_ns)
{
    int64_t deadline_ns = ((struct survey *)context)->deadline_ns;
    return complete_until_ns == TIME_MAX_NS || !deadline_ns || clock_now_ns() <= deadline_ns;
}

static bool saw_any_context(const struct host_info *info)
{
    VEC_EACH (process, &info->processes)
        VEC_EACH (device, &process->devices)
            if (device->contexts.count || info->imported)
                return true;
    return false;
}

bool sensor_survey(struct host_info *info, int64_t deadline_ns)
{
    struct survey survey = {info, deadline_ns};
    if (!walk_host(info->recording, info->host,
                   &(struct walker){on_samples, NULL, is_in_time, &survey}))
        return false;
    /* If the program was not seen to use any GPU, all of them count. */
    bool saw_any = saw_any_context(info);
    for (uint32_t i = 0; i < info->sensors.count; i++) {
        struct sensor_stats *sensor = &info->sensors.items[i];
        sensor_stats_finish(sensor);
        sensor_stats_drop_histograms(sensor);
        sensor->unused = saw_any && sensor_is_gpu(&sensor->info) && !host_info_uses(info, i);
    }
    sensor_roles_assign(info->sensors.items, info->sensors.count);
    return true;
}
