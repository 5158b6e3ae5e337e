#include "sensor/common/file_sensor.h"

#include <math.h>

#include "sensor/common/energy_counter.h"

#define MAX_VALUE 1e9 /* in milliwatts; far below the all-ones value that ACPI uses for unknown */

struct files {
    struct sysfs_file files[CHANNEL_COUNT];
    double scales[CHANNEL_COUNT];
    struct counter counter;
};

bool file_sensor_offer(struct sensor *sensor, enum channel channel, struct sysfs_path path,
                       double scale, struct discovery *found)
{
    if (!sensor->state)
        sensor->state = new_array(1, sizeof(struct files));
    struct files *state = sensor->state;
    if (!sysfs_open(&state->files[channel], path, found))
        return false;
    state->scales[channel] = scale;
    sensor->channels |= CHANNEL_BIT(channel);
    if (channel == CHANNEL_ENERGY_MJ) {
        state->counter.mj_per_tick = scale;
        sensor->info.counter_is_best = true;
    }
    return true;
}

void file_sensor_finish(struct sensor *sensor, struct discovery *found)
{
    if (sensor->channels & ENERGY_CHANNELS && !discovery_has(found, sensor->info.id)) {
        VEC_PUSH(&found->sensors, *sensor);
        return;
    }
    file_sensor_close(sensor);
    free(sensor->state);
}

/* 0 is treated as unknown: no running device draws 0 W, and a limit of 0 means none. */
static int64_t scaled_value(int64_t raw, double scale)
{
    double level = (double)raw * scale;
    return raw > 0 && raw != UINT32_MAX && level < MAX_VALUE ? llround(level) : NO_VALUE;
}

void file_sensor_read(struct sensor *sensor, channel_set wanted, const struct sample_sink *sink)
{
    struct files *state = sensor->state;
    for (enum channel channel = 0; channel < CHANNEL_COUNT; channel++) {
        if (!(wanted & CHANNEL_BIT(channel)))
            continue;
        int64_t raw = sysfs_read(&state->files[channel]);
        if (channel == CHANNEL_ENERGY_MJ)
            counter_put(&state->counter, raw, sink);
        else
            sink_put(sink, channel, scaled_value(raw, state->scales[channel]));
    }
}

void file_sensor_close(struct sensor *sensor)
{
    struct files *state = sensor->state;
    for (enum channel channel = 0; channel < CHANNEL_COUNT; channel++)
        if (sensor->channels & CHANNEL_BIT(channel))
            sysfs_close(&state->files[channel]);
}
