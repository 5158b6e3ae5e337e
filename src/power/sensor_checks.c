#include "power/sensor_checks.h"

#include <math.h>

#include "base/units.h"

static void check_silence(struct diagnostics *notes, const struct sensor_stats *sensor,
                          const char *name, bool optional)
{
    const double min_wait_s = 0.25; /* in which any working counter moves */
    if (sensor->sources[CHANNEL_ENERGY_MJ].filter.accepted != 1 ||
        span_seconds(sensor->range) <= min_wait_s)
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

void sensor_check(struct diagnostics *notes, const struct sensor_stats *sensor, const char *name,
                  bool optional)
{
    const struct energy_source *source = &sensor->sources[sensor->best];
    if (source->filter.impossible)
        DIAGNOSE(notes, readings_impossible, name,
                 format_count((uint64_t)source->filter.impossible).text);
    if (sensor->failed_reads)
        DIAGNOSE(notes, reads_failed, name, format_count((uint64_t)sensor->failed_reads).text);
    if (!sensor->has_energy) {
        check_silence(notes, sensor, name, optional);
        return;
    }
    check_role(notes, sensor, name);
    if (source->frozen_s > 0 && sensor->info.counter_is_best)
        DIAGNOSE(notes, counter_froze, name, format_seconds(source->frozen_s).text);
    if (sensor->gap_s > 0)
        DIAGNOSE(notes, readings_gap, name, format_seconds(sensor->gap_s).text);
    double range_s = span_seconds(sensor->range);
    double covered_s = span_seconds(sensor->covered);
    if (range_s - covered_s > fmax(3 * sensor->period_s, sensor->info.counter_is_best ? 0.5 : 1.5))
        DIAGNOSE(notes, readings_partial, name, format_seconds(covered_s).text,
                 format_seconds(range_s).text);
    if (fabs(sensor->counter_joules / source->joules - 1) > sensor->counter_tolerance)
        DIAGNOSE(notes, counter_disagrees, name, format_si(sensor->counter_joules, "J").text,
                 format_si(source->joules, "J").text);
}
