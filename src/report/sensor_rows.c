#include <math.h>

#include "base/text.h"
#include "power/sensor_role.h"
#include "report/rows.h"

#define SENSOR(member) FIELD(struct sensor_row, member)

/* clang-format off */
const struct field sensor_columns[] = {
    TALLY_COLUMNS, SENSOR(watts), SENSOR(peak_watts), SENSOR(limit_watts), SENSOR(counted),
    SENSOR(host), SENSOR(model), SENSOR(id), SENSOR(scope), SENSOR(source), SENSOR(period_s),
    SENSOR(gap_seconds), SENSOR(counter_joules), SENSOR(mean_sm_mhz), SENSOR(peak_temp_c),
    SENSOR(throttled_seconds), SENSOR(response), SENSOR(smoothing_s), SENSOR(delay_s),
    SENSOR(converter_hz), SENSOR(aperture_s), SENSOR(locked_share), SENSOR(residual_watts),
    SENSOR(p99_watts), SENSOR(ramp_watts_per_s), SENSOR(backend), SENSOR(standing), SENSOR(part),
    {0}};
/* clang-format on */

static struct sensor_row blank_row(const char *name)
{
    struct sensor_row row;
    fields_from_json(sensor_columns, &row, NULL);
    row.tally.name = name;
    return row;
}

static void describe_fit(struct sensor_row *row, const struct device_fit *fit)
{
    if (!fit->fitted_readings)
        return;
    row->response = fit->box ? "box" : "exponential";
    row->smoothing_s = fit->smoothing_s;
    row->delay_s = fit->delay_s;
    row->residual_watts = fit->residual_w;
    row->locked_share = fit->locked_seconds / fit->kernel_seconds;
    if (fit->clock_hz > 0) {
        row->converter_hz = fit->clock_hz;
        row->aperture_s = fit->aperture_s;
    }
}

static struct sensor_row row_of(struct profile *profile, const struct analysis *analysis,
                                const struct host_analysis *host, size_t index)
{
    const struct sensor_stats *sensor = &host->info.sensors.items[index];
    const struct sensor_info *info = &sensor->info;
    struct sensor_row row = blank_row(analysis_sensor_name(profile, analysis, host, sensor));
    row.counted = host->counted.items[index];
    row.standing = profile_text(profile, "%s", sensor_role_text(sensor).text);
    row.part = sensor_is_part(host->info.sensors.items, host->info.sensors.count, sensor);
    row.backend = profile_text(profile, "%s", info->backend);
    row.host = profile_text(profile, "%s", host->info.host->name);
    row.model = profile_text(profile, "%s", info->model);
    row.id = profile_text(profile, "%s", info->id);
    row.scope = profile_text(profile, "%s", info->scope);
    row.limit_watts = info->limit_w > 0 ? info->limit_w : NAN;
    row.mean_sm_mhz = sensor->clock_mhz.integral / sensor->clock_mhz.seconds;
    row.peak_temp_c = sensor->temperature_c.seconds > 0 ? sensor->temperature_c.peak : NAN;
    row.throttled_seconds = sensor_stats_throttled_s(sensor);
    if (!sensor->has_energy)
        return row;

    const struct energy_source *source = &sensor->sources[sensor->best];
    row.tally.calls = (double)source->readings;
    row.tally.seconds = ns_to_s(sensor->covered.until_ns - sensor->covered.from_ns);
    row.tally.joules = source->joules;
    row.watts = sensor_stats_watts(sensor);
    row.peak_watts = sensor->peak_w;
    row.p99_watts = sensor->p99_w;
    row.ramp_watts_per_s = sensor->ramp_w_per_s;
    row.source = channel_name(sensor->best);
    row.period_s = sensor->period_s;
    row.gap_seconds = sensor->gap_s;
    row.counter_joules = sensor->counter_joules;
    describe_fit(&row, &host->fits.items[index]);
    return row;
}

char *analysis_name_sensor(const struct analysis *analysis, const struct host_analysis *host,
                           const struct sensor_stats *sensor)
{
    /* Under cgroups, each rank may have called its own GPU gpu0. */
    size_t namesakes = 0;
    VEC_EACH (other, &host->info.sensors)
        namesakes += text_equal(other->info.label, sensor->info.label);
    bool several_hosts = analysis->hosts.count > 1;
    return new_string("%s%s%s%s%s", several_hosts ? host->info.host->name : "",
                      several_hosts ? "/" : "", sensor->info.label, namesakes > 1 ? "@" : "",
                      namesakes > 1 ? sensor->info.pci : "");
}

const char *analysis_sensor_name(struct profile *profile, const struct analysis *analysis,
                                 const struct host_analysis *host,
                                 const struct sensor_stats *sensor)
{
    char *name = analysis_name_sensor(analysis, host, sensor);
    const char *kept = profile_text(profile, "%s", name);
    free(name);
    return kept;
}

void rows_add_sensors(struct profile *profile, const struct analysis *analysis)
{
    struct sensor_row total = blank_row(TOTAL_ROW);
    VEC_EACH (host, &analysis->hosts)
        for (size_t i = 0; i < host->info.sensors.count; i++) {
            struct sensor_row row = row_of(profile, analysis, host, i);
            VEC_PUSH(&profile->sensors, row);
            if (!row.counted)
                continue;
            total.tally.joules =
                (isnan(total.tally.joules) ? 0 : total.tally.joules) + row.tally.joules;
            total.tally.seconds = fmax(total.tally.seconds, row.tally.seconds);
        }
    total.watts = total.tally.joules / total.tally.seconds;
    VEC_PUSH(&profile->sensors, total);
    profile->run.joules = total.tally.joules;
}
