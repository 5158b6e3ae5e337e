#include "export/sql/event_tables.h"

#include <math.h>

#include "report/row_index.h"
#include "resolve/stream_recording.h"

struct power_row {
    const char *sensor;
    double t_s, watts;
};

struct sample_row {
    const char *sensor, *channel;
    double t_s;
    int64_t value;
};

struct launch_row {
    int64_t kernel;
    const char *host;
    int64_t pid, device, stream;
    double start_s, end_s, issued_s;
    const char *region;
    int64_t bytes;
};

struct instance_row {
    const char *path, *name;
    int64_t depth;
    const char *host;
    int64_t pid, thread;
    double start_s, end_s;
};

#define LAUNCH(member) FIELD(struct launch_row, member)
#define INSTANCE(member) FIELD(struct instance_row, member)
#define POWER(member) FIELD(struct power_row, member)
#define SAMPLE(member) FIELD(struct sample_row, member)

static const struct field power_columns[] = {POWER(sensor), POWER(t_s), POWER(watts), {0}};
static const struct field sample_columns[] = {
    SAMPLE(sensor), SAMPLE(channel), SAMPLE(t_s), SAMPLE(value), {0}};

static const struct field launch_columns[] = {LAUNCH(kernel),
                                              LAUNCH(host),
                                              LAUNCH(pid),
                                              LAUNCH(device),
                                              LAUNCH(stream),
                                              LAUNCH(start_s),
                                              LAUNCH(end_s),
                                              LAUNCH(issued_s),
                                              LAUNCH(region),
                                              LAUNCH(bytes),
                                              {0}};
static const struct field instance_columns[] = {
    INSTANCE(path),    INSTANCE(name),  INSTANCE(depth),
    INSTANCE(host),    INSTANCE(pid),   INSTANCE(thread),
    INSTANCE(start_s), INSTANCE(end_s), {0}};

struct pass {
    struct sql_rows rows;
    struct row_index index;
    string_vec paths; /* by region; NULL until it is needed */

    /* Of the current host. */
    const struct host_info *info;
    const struct region_tree *regions;
    string_vec sensor_names;
};

static double seconds_into(const struct pass *pass, int64_t t_ns)
{
    return (double)(t_ns - pass->info->host->begin_ns) / NS_PER_S;
}

static const char *sensor_name(struct pass *pass, uint32_t sensor)
{
    VEC_EXTEND(&pass->sensor_names, (size_t)sensor + 1);
    if (!pass->sensor_names.items[sensor])
        pass->sensor_names.items[sensor] = host_info_sensor_name(pass->info, sensor);
    return pass->sensor_names.items[sensor];
}

static const char *path_of(struct pass *pass, uint32_t region)
{
    VEC_EXTEND(&pass->paths, (size_t)region + 1);
    if (!pass->paths.items[region])
        pass->paths.items[region] = region_tree_path(pass->regions, region);
    return pass->paths.items[region];
}

static void on_sample(void *context, const struct sample_event *sample)
{
    struct pass *pass = context;
    if (sample->in_range)
        sql_rows_add(&pass->rows, &(struct sample_row){sensor_name(pass, sample->sensor),
                                                       channel_name(sample->channel),
                                                       seconds_into(pass, sample->recorded.t_ns),
                                                       sample->recorded.value});
}

static void on_power(void *context, const struct power_event *power)
{
    struct pass *pass = context;
    if (power->in_range && power->point.watts > 0)
        sql_rows_add(&pass->rows, &(struct power_row){sensor_name(pass, power->sensor),
                                                      seconds_into(pass, power->point.reading.t_ns),
                                                      power->point.watts});
}

static void on_launch(void *context, const struct launch_event *launch)
{
    struct pass *pass = context;
    if (!launch->in_range)
        return;
    const struct launch_site *site = launch->site;
    const struct activity *activity = &launch->activity;
    uint32_t kernel = row_index_kernel(&pass->index, site);
    bool timed = activity_is_timed(activity);
    sql_rows_add(&pass->rows,
                 &(struct launch_row){
                     kernel == NO_ROW ? 0 : (int64_t)kernel + 1, pass->info->host->name,
                     pass->info->processes.items[site->process].pid,
                     site->config.device == UNKNOWN_DEVICE ? -1 : (int64_t)site->config.device,
                     site->config.stream, timed ? seconds_into(pass, activity->start_ns) : NAN,
                     timed ? seconds_into(pass, activity->end_ns) : NAN,
                     launch->origin.issued_ns ? seconds_into(pass, launch->origin.issued_ns) : NAN,
                     path_of(pass, launch->origin.scope.region), (int64_t)activity->bytes});
}

static void on_region(void *context, const struct region_instance *instance)
{
    struct pass *pass = context;
    int64_t depth = -1;
    for (uint32_t node = instance->region; node != TREE_ROOT;
         node = pass->regions->tree.nodes.items[node].key.parent)
        depth++;
    sql_rows_add(&pass->rows,
                 &(struct instance_row){path_of(pass, instance->region),
                                        region_tree_name(pass->regions, instance->region), depth,
                                        pass->info->host->name,
                                        pass->info->processes.items[instance->process].pid,
                                        instance->thread, seconds_into(pass, instance->begin_ns),
                                        seconds_into(pass, instance->end_ns)});
}

static bool on_advance(void *context, int64_t complete_until_ns)
{
    (void)complete_until_ns;
    return !error_is_set(((const struct pass *)context)->rows.database->error);
}

static void on_begin_host(void *context, const struct host_info *info,
                          const struct region_tree *regions)
{
    struct pass *pass = context;
    pass->info = info;
    pass->regions = regions;
    string_vec_free(&pass->sensor_names);
}

/* A database loads one table at a time, so each table has its own pass over the recording. */
static const struct {
    struct sql_table table;
    struct event_sink sink;
} tables[] = {
    {{"power", power_columns, .indexed = "t_s"}, {.power = on_power}},
    {{"samples", sample_columns, .indexed = "t_s"}, {.sample = on_sample}},
    {{"launches", launch_columns, .indexed = "start_s"}, {.launch = on_launch}},
    {{"visits", instance_columns, .indexed = "start_s"}, {.region = on_region}},
};

void sql_events_load(struct database *database, const struct sql_run *run)
{
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        sql_table_prepare(database, &tables[i].table);
        struct pass pass = {sql_rows_begin(database, &tables[i].table, run->id)};
        struct event_sink sink = tables[i].sink;
        sink.advance = on_advance;
        sink.begin_host = on_begin_host;
        sink.context = &pass;
        row_index_build(&pass.index, run->profile);
        stream_recording(run->recording, run->options->range, run->options->progress, &sink);
        sql_rows_end(&pass.rows);
        row_index_free(&pass.index);
        string_vec_free(&pass.paths);
        string_vec_free(&pass.sensor_names);
    }
}
