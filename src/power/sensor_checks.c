#include "power/sensor_checks.h"

#include <math.h>

#include "base/units.h"
#include "power/gaps/gap_checks.h"

static void check_silence(struct diagnostics *notes, const struct sensor_stats *sensor,
                          const char *name, bool optional)
{
    const double min_wait_s = 0.25; /* in which any working counter moves */
    const struct sample_filter *counter = &sensor->sources[CHANNEL_ENERGY_MJ].filter;
    if (counter->accepted != 1 || counter->impossible || span_seconds(sensor->range) <= min_wait_s)
        DIAGNOSE(notes, too_few_readings, name);
    else if (optional)
        DIAGNOSE(notes, counter_unsupported, name);
    else
        DIAGNOSE(notes, counter_stuck, name);
}

static void check_role(struct diagnostics *notes, const struct sensor_stats *sensor,
                       const char *name)
{
    if (sensor->role == SENSOR_BELOW_PARTS)
        DIAGNOSE(notes, sensor_below_parts, name);
    if (sensor->role == SENSOR_COUNTED && sensor_has_scope(&sensor->info, SCOPE_OTHER))
        DIAGNOSE(notes, sensor_scope_unknown, name);
}

static void check_counter(struct diagnostics *notes, const struct sensor_stats *sensor,
                          const char *name)
{
    const struct energy_source *counter = &sensor->sources[CHANNEL_ENERGY_MJ];
    double joules = sensor_stats_joules(sensor);
    double counter_w =
        counter->overall.joules / ns_to_s(counter->filter.last.t_ns - counter->first.t_ns);
    if (sensor->counter_verdict == COUNTER_BROKEN)
        DIAGNOSE(notes, counter_broken, name);
    else if (sensor->counter_verdict == COUNTER_DOUBTFUL)
        DIAGNOSE(notes, counter_doubtful, name, format_si(counter_w, "W").text,
                 format_si(sensor->polled_w, "W").text);
    else if (fabs(sensor->counter_joules / joules - 1) > sensor->counter_tolerance)
        DIAGNOSE(notes, counter_disagrees, name, format_si(sensor->counter_joules, "J").text,
                 format_si(joules, "J").text);
}

/* If no source is left, the readings of any may be the reason. */
static uint64_t impossible_readings(const struct sensor_stats *sensor)
{
    int64_t count = 0;
    for (enum channel channel = 0; channel < ENERGY_CHANNEL_COUNT; channel++)
        if (!sensor->has_energy || channel == sensor->best)
            count += sensor->sources[channel].impossible;
    return (uint64_t)count;
}

void sensor_check(struct diagnostics *notes, const struct sensor_stats *sensor, const char *name,
                  bool optional)
{
    const struct energy_source *source = &sensor->sources[sensor->best];
    gap_check(notes, sensor, name);
    uint64_t impossible = impossible_readings(sensor);
    if (impossible)
        DIAGNOSE(notes, readings_impossible, name, format_count(impossible).text);
    if (sensor->failed_reads)
        DIAGNOSE(notes, reads_failed, name, format_count((uint64_t)sensor->failed_reads).text);
    if (!sensor->has_energy) {
        check_silence(notes, sensor, name, optional);
        return;
    }
    check_role(notes, sensor, name);
    if (source->frozen_s > 0 && sensor->info.counter_is_best)
        DIAGNOSE(notes, counter_froze, name, format_seconds(source->frozen_s).text);
    double range_s = span_seconds(sensor->range);
    double covered_s = span_seconds(sensor->covered);
    if (range_s - covered_s > fmax(3 * sensor->period_s, sensor->info.counter_is_best ? 0.5 : 1.5))
        DIAGNOSE(notes, readings_partial, name, format_seconds(covered_s).text,
                 format_seconds(range_s).text);
    check_counter(notes, sensor, name);
}
