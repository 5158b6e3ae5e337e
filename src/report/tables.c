#include "report/tables.h"

#include "report/tree_rows.h"

#define KERNEL(member) FIELD(struct kernel_row, member)
#define GROUP(member) FIELD(struct group_row, member)
#define RUN(member) FIELD(struct run_row, member)

/* Scripts depend on these: add columns at the end, and never rename one. */
/* clang-format off */
static const struct field kernel_columns[] = {
    TALLY_COLUMNS, KERNEL(joules_low), KERNEL(joules_high), KERNEL(dynamic_joules), KERNEL(watts),
    KERNEL(basis), KERNEL(group), KERNEL(kind), KERNEL(graph_calls), KERNEL(bytes), KERNEL(grid),
    KERNEL(block), KERNEL(registers), KERNEL(shared_bytes), KERNEL(symbol), {0}};
static const struct field group_columns[] = {
    TALLY_COLUMNS, GROUP(joules_low), GROUP(joules_high), GROUP(kernels), GROUP(graph_share), {0}};
static const struct field note_columns[] = {FIELD(struct note_row, text), {0}};
static const struct field run_fields[] = {
    RUN(command), RUN(seconds), RUN(joules), RUN(dither_percent), RUN(imported), RUN(complete), {0}};
/* clang-format on */

#define TABLE_OF(member, columns)                                                                  \
    {                                                                                              \
#member, columns, profile->member.items, profile->member.count,                            \
            sizeof *profile->member.items                                                          \
    }

struct table profile_table(const struct profile *profile, enum table_id id)
{
    const struct table tables[TABLE_COUNT] = {
        [TABLE_KERNELS] = TABLE_OF(kernels, kernel_columns),
        [TABLE_GROUPS] = TABLE_OF(groups, group_columns),
        [TABLE_SENSORS] = TABLE_OF(sensors, sensor_columns),
        [TABLE_PROCESSES] = TABLE_OF(processes, process_columns),
        [TABLE_HOSTS] = TABLE_OF(hosts, host_columns),
        [TABLE_NOTES] = TABLE_OF(notes, note_columns),
        [TABLE_REGIONS] = TABLE_OF(regions, tree_columns),
        [TABLE_WORK] = TABLE_OF(work, work_columns),
        [TABLE_CALLPATHS] = TABLE_OF(callpaths, tree_columns),
        [TABLE_LINES] = TABLE_OF(lines, line_columns),
        [TABLE_INSTANCES] = TABLE_OF(instances, instance_columns),
    };
    return tables[id];
}

json_t *profile_to_json(const struct profile *profile, unsigned table_mask)
{
    json_t *json = fields_to_json(run_fields, &profile->run, json_object());
    for (enum table_id id = 0; id < TABLE_COUNT; id++) {
        struct table table = profile_table(profile, id);
        if (table_mask & 1U << id)
            json_object_set_new(json, table.name, table_to_json(&table));
    }
    return json;
}

#define READ_TABLE(member, columns)                                                                \
    do {                                                                                           \
        const json_t *rows = json_object_get(json, #member);                                       \
        VEC_EXTEND(&profile->member, json_array_size(rows));                                       \
        for (size_t i = 0; i < profile->member.count; i++)                                         \
            fields_from_json(columns, &profile->member.items[i], json_array_get(rows, i));         \
    } while (0)

struct profile *profile_from_json(json_t *json)
{
    struct profile *profile = new_array(1, sizeof *profile);
    profile->extent = PROFILE_WHOLE;
    profile->cached = json;
    fields_from_json(run_fields, &profile->run, json);
    READ_TABLE(kernels, kernel_columns);
    READ_TABLE(groups, group_columns);
    READ_TABLE(sensors, sensor_columns);
    READ_TABLE(processes, process_columns);
    READ_TABLE(hosts, host_columns);
    READ_TABLE(notes, note_columns);
    READ_TABLE(regions, tree_columns);
    READ_TABLE(work, work_columns);
    READ_TABLE(callpaths, tree_columns);
    READ_TABLE(lines, line_columns);
    READ_TABLE(instances, instance_columns);
    tree_rows_trace_paths(profile, &profile->regions);
    tree_rows_trace_paths(profile, &profile->callpaths);
    return profile;
}
