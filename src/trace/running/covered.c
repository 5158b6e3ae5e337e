#include "trace/running/covered.h"

#include <math.h>

#include "base/clock.h"
#include "base/text.h"
#include "trace/running/heartbeat.h"

/* A sensor that has been silent for longer is lost, and is not waited for. */
#define MAX_READING_DELAY_NS (3 * NS_PER_S)

struct last_readings {
    const struct sensor_info *sensor;
    int64_t t_ns[ENERGY_CHANNEL_COUNT]; /* 0 without a recent one */
};

typedef VEC(struct last_readings) last_readings_vec;

static void add_series(last_readings_vec *all, const struct series *series)
{
    if (series->channel >= ENERGY_CHANNEL_COUNT || !series->samples.count)
        return;
    VEC_EACH (last, all)
        if (text_equal(last->sensor->id, series->sensor_id))
            last->t_ns[series->channel] =
                MAX(last->t_ns[series->channel], VEC_LAST(&series->samples)->t_ns);
}

/* The last reading of the channel that a report would prefer, or TIME_MAX_NS. */
static int64_t read_until_ns(const struct last_readings *last, int64_t recent_ns)
{
    if (last->sensor->counter_is_best && last->t_ns[CHANNEL_ENERGY_MJ] > recent_ns)
        return last->t_ns[CHANNEL_ENERGY_MJ];
    for (size_t channel = 0; channel < ENERGY_CHANNEL_COUNT; channel++)
        if (last->t_ns[channel] > recent_ns)
            return last->t_ns[channel];
    return TIME_MAX_NS;
}

static int64_t all_read_until_ns(struct recording *recording, struct trace_host *host,
                                 int64_t flushed_ns)
{
    last_readings_vec all = {0};
    VEC_EACH (file, &host->files)
        VEC_EACH (meta, &recording->files.items[*file].metadata)
            if (meta->kind == METADATA_SENSOR && recording->files.items[*file].running)
                VEC_PUSH(&all, (struct last_readings){&meta->sensor.info});
    int64_t recent_ns = MAX(flushed_ns - MAX_READING_DELAY_NS, 0), until_ns = flushed_ns;
    VEC_EACH (chunk, &host->chunks) {
        if (chunk->header.type != CHUNK_SAMPLES || chunk->header.last_ns <= recent_ns)
            continue;
        const series_vec *series = recording_read_samples(recording, chunk);
        for (size_t i = 0; series && i < series->count; i++)
            add_series(&all, &series->items[i]);
    }
    VEC_EACH (last, &all)
        until_ns = MIN(until_ns, read_until_ns(last, recent_ns));
    VEC_FREE(&all);
    return until_ns;
}

void host_end_at_covered(struct recording *recording, struct trace_host *host)
{
    int64_t flushed_ns = TIME_MAX_NS, complete_ns = TIME_MAX_NS;
    VEC_EACH (index, &host->files) {
        const struct trace_file *file = &recording->files.items[*index];
        if (!file->running)
            continue;
        host->running = true;
        flushed_ns = MIN(flushed_ns, file->end_ns);
        complete_ns = MIN(complete_ns, file->complete_until_ns);
    }
    if (!host->running)
        return;
    int64_t end_ns = MIN(all_read_until_ns(recording, host, flushed_ns),
                         MAX(complete_ns, flushed_ns - MAX_LAUNCH_DELAY_NS));
    host->end_ns = MAX(end_ns, host->begin_ns);
}

static double wall_end_s(const struct recording *recording, const struct trace_host *host)
{
    int64_t offset_ns;
    return host_wall_offset(recording, host, &offset_ns) ? ns_to_s(host->end_ns + offset_ns) : NAN;
}

/* A briefer run may only have started later, and an earlier end may only be a wrong wall clock. So
 * both must say it. */
void hosts_find_early_ends(struct recording *recording)
{
    int64_t longest_ns = 0;
    double latest_s = NAN;
    VEC_EACH (host, &recording->hosts) {
        longest_ns = MAX(longest_ns, host->end_ns - host->begin_ns);
        latest_s = fmax(latest_s, wall_end_s(recording, host));
    }
    VEC_EACH (host, &recording->hosts) {
        double early_s = fmin(ns_to_s(longest_ns - (host->end_ns - host->begin_ns)),
                              latest_s - wall_end_s(recording, host));
        host->early_ns = host->running ? 0 : (int64_t)(early_s * NS_PER_S);
    }
}
