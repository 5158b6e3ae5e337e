#include "monitor/summary.h"

#include <math.h>

#include "monitor/cost_summary.h"
#include "monitor/processes/process_summary.h"
#include "monitor/tokens/token_summary.h"
#include "power/sensor_checks.h"
#include "power/sensor_role.h"
#include "table/grid.h"
#include "table/notes.h"

static void print_rate(const struct monitor_state *state, double seconds, FILE *out)
{
    double asked_hz = 1 / ns_to_s(state->interval_ns);
    fprintf(out, "%s samples in %s: %.5g Hz achieved of %.5g Hz, %s deadlines missed\n",
            format_count((uint64_t)state->rows).text, format_seconds(seconds).text,
            asked_hz * (double)state->rows / (double)MAX(state->deadlines, 1), asked_hz,
            format_count((uint64_t)(state->deadlines - state->rows)).text);
    if (state->rows)
        fprintf(out, "lateness: median %s, 99th percentile %s, worst %s\n",
                format_seconds(quantiles_at(&state->lateness_us, 0.5) / 1e6).text,
                format_seconds(quantiles_at(&state->lateness_us, 0.99) / 1e6).text,
                format_seconds(quantiles_at(&state->lateness_us, 1) / 1e6).text);
}

static struct formatted period_of(const struct changes *changes)
{
    if (changes->count < 2)
        return changes->count ? (struct formatted){"once"} : (struct formatted){"never"};
    return format_seconds(ns_to_s(changes->last_ns - changes->first_ns) /
                          (double)(changes->count - 1));
}

/* The update period of the best channel that is polled. */
static struct formatted polled_period(const struct sensor_state *entry)
{
    for (size_t rank = 0; rank < ENERGY_CHANNEL_COUNT; rank++) {
        enum channel channel = energy_channel_ranked(&entry->sensor->info, rank);
        if (channel != CHANNEL_BUFFERED_MW && entry->stats->sources[channel].filter.accepted)
            return period_of(&entry->changes[channel]);
    }
    return (struct formatted){""};
}

static void add_sensor(struct grid *grid, const struct sensor_state *entry)
{
    const struct sensor_stats *stats = entry->stats;
    const struct changes *buffered = &entry->changes[CHANNEL_BUFFERED_MW];
    grid_cells(grid, stats->info.label, format_si(sensor_stats_joules(stats), "J").text,
               format_si(sensor_stats_watts(stats), "W").text, format_si(stats->p99_w, "W").text,
               format_si(stats->peak_w, "W").text, format_si(stats->ramp_w_per_s, "W/s").text,
               format_seconds(sensor_stats_throttled_s(stats)).text, polled_period(entry).text,
               buffered->count ? period_of(buffered).text : "",
               stats->role == SENSOR_COUNTED ? "" : sensor_role_text(stats).text, NULL);
}

static double total_j(const struct monitor_state *state)
{
    double joules = NAN;
    VEC_EACH (entry, &state->sensors)
        if (entry->stats->role == SENSOR_COUNTED)
            joules = (isnan(joules) ? 0 : joules) + sensor_stats_joules(entry->stats);
    return joules;
}

static struct diagnostics notes_of(const struct monitor_state *state)
{
    struct diagnostics notes = {0};
    VEC_EACH (entry, &state->sensors)
        sensor_check(&notes, entry->stats, entry->stats->info.label, false);
    process_summary_check(state, &notes);
    if (state->work)
        work_check(state->work, &notes);
    return notes;
}

void summary_print(const struct monitor_state *state, int64_t end_ns, const struct tariff *tariff,
                   FILE *out)
{
    double seconds = ns_to_s(end_ns - state->origin_ns), joules = total_j(state);
    print_rate(state, seconds, out);
    fputc('\n', out);

    struct grid grid = {.alignments = "lrrrrrrrrl"};
    grid_cells(&grid, "sensor", "energy", "mean", "99%", "peak", "ramp", "throttled",
               "changed every", "buffer every", "not counted", NULL);
    VEC_EACH (entry, &state->sensors)
        add_sensor(&grid, entry);
    grid_cells(&grid, TOTAL_ROW, format_si(joules, "J").text, format_si(joules / seconds, "W").text,
               "", "", "", "", "", "", "", NULL);
    grid_print(&grid, out);
    process_summary_print(state, out);
    if (state->work)
        token_summary_print(state->work, out);
    cost_summary_print(state, joules, tariff, out);
    struct diagnostics notes = notes_of(state);
    notes_print(out, &notes, EVERY_NOTE, "\n");
    diagnostics_free(&notes);
}

struct energy_row {
    const char *name;
    double seconds, joules, watts, peak_w;
    bool counted;
};

static const struct field run_fields[] = {FIELD_AS("host", struct energy_row, name),
                                          FIELD(struct energy_row, seconds),
                                          FIELD(struct energy_row, joules),
                                          FIELD(struct energy_row, watts),
                                          {0}};
static const struct field sensor_row_fields[] = {
    FIELD(struct energy_row, name),    FIELD(struct energy_row, joules),
    FIELD(struct energy_row, watts),   FIELD(struct energy_row, peak_w),
    FIELD(struct energy_row, counted), {0}};

void summary_print_json(const struct monitor_state *state, int64_t end_ns,
                        const struct tariff *tariff, FILE *out)
{
    double seconds = ns_to_s(end_ns - state->origin_ns), joules = total_j(state);
    struct energy_row run = {state->host, seconds, joules, joules / seconds};
    json_t *summary = fields_to_json(run_fields, &run, json_object()), *sensors = json_array();
    VEC_EACH (entry, &state->sensors) {
        const struct sensor_stats *stats = entry->stats;
        struct energy_row row = {
            stats->info.label,         seconds,       sensor_stats_joules(stats),
            sensor_stats_watts(stats), stats->peak_w, stats->role == SENSOR_COUNTED};
        json_array_append_new(sensors, fields_to_json(sensor_row_fields, &row, json_object()));
    }
    json_object_set_new(summary, "sensors", sensors);
    process_summary_to_json(state, summary);
    if (state->work)
        token_summary_to_json(state->work, summary);
    cost_summary_to_json(state, joules, tariff, summary);
    struct diagnostics notes = notes_of(state);
    struct table table = notes_table(&notes);
    json_object_set_new(summary, "notes", table_to_json(&table));
    json_print_and_free(out, summary, REPORT_DIGITS);
    diagnostics_free(&notes);
}
