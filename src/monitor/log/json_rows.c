#include "monitor/log/json_rows.h"

#include "monitor/processes/rows.h"
#include "table/json_lines.h"

#define PROCESS_PERIOD_NS (900 * NS_PER_MS) /* their figures change once a second */
/* An estimate is complete two windows after the process's end. */
#define LAST_WINDOWS_NS (4 * NS_PER_S)

struct sensor_row {
    char sensor[32], uuid[48], scope[16];
    bool counted;
    double joules, watts, celsius;
};

static const struct field sensor_columns[] = {
    FIELD(struct sensor_row, sensor),  FIELD(struct sensor_row, uuid),
    FIELD(struct sensor_row, scope),   FIELD(struct sensor_row, counted),
    FIELD(struct sensor_row, joules),  FIELD_AS("recent_watts", struct sensor_row, watts),
    FIELD(struct sensor_row, celsius), {0}};

static void print_sensor(const struct monitor_state *state, const struct sensor_state *entry,
                         struct json_lines_head head, FILE *out)
{
    const struct sensor_info *info = &entry->sensor->info;
    struct sensor_row row = {.counted = entry->stats->role == SENSOR_COUNTED,
                             .joules = entry->joules,
                             .watts = state_recent_w(state, entry),
                             .celsius = state_value(state, entry, CHANNEL_TEMP_C)};
    SET_TEXT(row.sensor, "%s", info->label);
    SET_TEXT(row.uuid, "%s", info->id);
    SET_TEXT(row.scope, "%s", info->scope);
    json_lines_print_row(out, head, sensor_columns, &row);
}

void json_rows_print(const struct monitor_state *state, int64_t *processes_ns, FILE *out)
{
    struct json_lines_head head = {"ergtrace_sensor", state->now_ns + clock_wall_offset_ns(),
                                   state->host};
    VEC_EACH (entry, &state->sensors)
        print_sensor(state, entry, head, out);
    if (state->now_ns - *processes_ns < PROCESS_PERIOD_NS && !state->ended)
        return;
    head.schema = "ergtrace_process";
    share_rows rows = process_rows(state);
    VEC_EACH (row, &rows)
        if (row->kind != SHARE_PROCESS || row->running ||
            row->last_ns + LAST_WINDOWS_NS > *processes_ns)
            json_lines_print_row(out, head, public_process_columns, row);
    VEC_FREE(&rows);
    *processes_ns = state->now_ns;
}
