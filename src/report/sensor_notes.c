#include "report/sensor_notes.h"

#include <math.h>

#include "base/units.h"
#include "report/notes.h"
#include "report/rows.h"

static void note_silence(struct profile *profile, const struct sensor_stats *sensor,
                         const char *name)
{
    double range_s = ns_to_s(sensor->range.until_ns - sensor->range.from_ns);
    if (sensor->sources[CHANNEL_ENERGY_MJ].filter.accepted == 1 && range_s > 0.25)
        profile_note(profile,
                     "%s's energy counter did not move, as happens in virtual machines, so its "
                     "energy is unknown",
                     name);
    else
        profile_note(profile, "%s gave too few power readings in this time to measure it", name);
}

static void note_standing(struct profile *profile, const struct sensor_stats *sensor,
                          const char *name)
{
    if (sensor->role == SENSOR_BELOW_PARTS)
        profile_note(profile,
                     "%s reads less than the sensors that it should include, so those make up "
                     "the total instead",
                     name);
    if (sensor->role == SENSOR_COUNTED && sensor_has_scope(&sensor->info, SCOPE_OTHER))
        profile_note(profile,
                     "the total is %s alone: what it measures, and what it overlaps, is not known",
                     name);
}

void diagnose_sensor(struct profile *profile, const struct sensor_stats *sensor, const char *name)
{
    const struct energy_source *source = &sensor->sources[sensor->best];
    if (source->filter.impossible)
        profile_note(profile,
                     "%s gave %s impossible readings (zero, backwards, or far beyond its "
                     "power limit), which were left out",
                     name, format_count((uint64_t)source->filter.impossible).text);
    if (sensor->failed_reads)
        profile_note(profile, "%s failed %s reads; those between good ones were bridged", name,
                     format_count((uint64_t)sensor->failed_reads).text);
    if (!sensor->has_energy) {
        note_silence(profile, sensor, name);
        return;
    }
    note_standing(profile, sensor, name);
    if (source->stood_s > 0 && sensor->info.counter_is_best)
        profile_note(profile,
                     "%s's energy counter stood still for %s; unless it was powered down, that "
                     "energy is missing",
                     name, format_seconds(source->stood_s).text);
    if (sensor->gap_s > 0)
        profile_note(profile, "%s gave no readings for %s, which is bridged by straight lines",
                     name, format_seconds(sensor->gap_s).text);
    double range_s = ns_to_s(sensor->range.until_ns - sensor->range.from_ns);
    double covered_s = ns_to_s(sensor->covered.until_ns - sensor->covered.from_ns);
    if (range_s - covered_s > fmax(3 * sensor->period_s, sensor->info.counter_is_best ? 0.5 : 1.5))
        profile_note(profile,
                     "%s gave readings for only %s of %s; its energy is for that time alone", name,
                     format_seconds(covered_s).text, format_seconds(range_s).text);
    if (fabs(sensor->counter_joules / source->joules - 1) > sensor->counter_tolerance)
        profile_note(profile,
                     "%s's energy counter says %s where its power readings, which are used "
                     "here, add up to %s; on a GH200 the counter covers the whole module",
                     name, format_si(sensor->counter_joules, "J").text,
                     format_si(source->joules, "J").text);
}

void notes_on_sensors(struct profile *profile, const struct analysis *analysis,
                      const struct host_analysis *host)
{
    for (uint32_t i = 0; i < host->info.sensors.count; i++) {
        const struct sensor_stats *sensor = &host->info.sensors.items[i];
        bool used = host_info_uses(&host->info, i);
        /* What is wrong with these changes no figure. */
        bool aside = sensor->unused || sensor->info.repeats ||
                     sensor_has_scope(&sensor->info, SCOPE_MEMORY) ||
                     sensor_has_scope(&sensor->info, SCOPE_UNCORE);
        if (aside && !host->counted.items[i] && !isnan(profile->run.joules))
            continue;
        const char *name = analysis_sensor_name(profile, analysis, host, sensor);
        diagnose_sensor(profile, sensor, name);
        if (!used && !sensor->unused && !host->info.imported && !host->info.monitored &&
            sensor_is_gpu(&sensor->info) && sensor->has_energy)
            profile_note(
                profile,
                "the program was not seen to use a GPU, so all count towards the total; if it "
                "loads HIP or Level Zero late or behind a script, record with --preload");
        if (sensor->info.partitioned)
            profile_note(profile,
                         "%s is split by MIG, but its sensor covers the whole board: the "
                         "figures include whatever the other slices did",
                         name);
        else if (sensor->shared.count)
            profile_note(profile,
                         "another process used %s: what it spent between our launches is in "
                         "[idle or other processes], and the intervals are widened for the "
                         "rest; use a GPU of your own for firm figures",
                         name);
    }
}
