#include "export/sql_events.h"

#include <math.h>

#include "attribute/analysis.h"
#include "resolve/stream.h"
#include "trace/chunk_walk.h"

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

struct visit_row {
    const char *path, *name;
    int64_t depth;
    const char *host;
    int64_t pid, thread;
    double start_s, end_s;
};

#define LAUNCH(member) FIELD(struct launch_row, member)
#define VISIT(member) FIELD(struct visit_row, member)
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
static const struct field visit_columns[] = {VISIT(path),    VISIT(name),  VISIT(depth),
                                             VISIT(host),    VISIT(pid),   VISIT(thread),
                                             VISIT(start_s), VISIT(end_s), {0}};

struct pass {
    const struct sql_run *run;
    struct sql_rows rows;
    struct trace_host *host;
    struct span range;
    struct sample_filter *sieves; /* by the profile's sensor */
    struct host_info info;
    struct places places;
    string_vec paths;      /* by the places' region */
    struct intern symbols; /* of the profile's kernels */
    VEC(int64_t) ordinals; /* by symbol */
};

static const struct sensor_row *sensor_row_of(const struct pass *pass, const char *id)
{
    VEC_EACH (sensor, &pass->run->profile->sensors)
        if (text_equal(sensor->id, id) && text_equal(sensor->host, pass->host->name))
            return sensor;
    return NULL;
}

static bool is_inside(const struct pass *pass, int64_t t_ns)
{
    return t_ns >= pass->range.from_ns && t_ns <= pass->range.until_ns;
}

static double seconds_into(const struct pass *pass, int64_t t_ns)
{
    return (double)(t_ns - pass->host->begin_ns) / NS_PER_S;
}

static void take_samples(void *context, const char *sensor_id, enum channel channel,
                         const struct sample *samples, size_t count)
{
    struct pass *pass = context;
    const struct sensor_row *sensor = sensor_row_of(pass, sensor_id);
    for (size_t i = 0; sensor && i < count; i++)
        if (is_inside(pass, samples[i].t_ns))
            sql_rows_add(&pass->rows, &(struct sample_row){
                                          sensor->tally.name, channel_name(channel),
                                          seconds_into(pass, samples[i].t_ns), samples[i].value});
}

/* The readings that the report adds up. */
static void take_power(void *context, const char *sensor_id, enum channel channel,
                       const struct sample *samples, size_t count)
{
    struct pass *pass = context;
    const struct sensor_row *sensor = sensor_row_of(pass, sensor_id);
    if (!sensor || !text_equal(sensor->source, channel_name(channel)))
        return;
    struct sample_filter *filter = &pass->sieves[sensor - pass->run->profile->sensors.items];
    const struct sensor_info info = {.limit_w = sensor->limit_watts};
    for (size_t i = 0; i < count; i++) {
        struct reading reading;
        if (sample_filter_apply(filter, &info, channel, samples[i], &reading) &&
            is_inside(pass, reading.t_ns) && filter->last_watts > 0)
            sql_rows_add(&pass->rows,
                         &(struct power_row){sensor->tally.name, seconds_into(pass, reading.t_ns),
                                             filter->last_watts});
    }
}

static const char *region_name(const struct pass *pass, uint32_t region)
{
    const char *name = pass->places.regions.nodes.items[region].key.name;
    return *name ? name : UNNAMED;
}

/* Parents have the lower numbers, so theirs are made first. */
static const char *path_of(struct pass *pass, uint32_t region)
{
    if (!pass->paths.count)
        VEC_PUSH(&pass->paths, copy_string(""));
    for (uint32_t next = (uint32_t)pass->paths.count; next <= region; next++) {
        uint32_t parent = pass->places.regions.nodes.items[next].key.parent;
        char *path = new_string("%s%s%s", pass->paths.items[parent],
                                parent == TREE_ROOT ? "" : PATH_SEPARATOR, region_name(pass, next));
        VEC_PUSH(&pass->paths, path);
    }
    return pass->paths.items[region];
}

static void take_launch(void *context, const struct timeline_launch *launch)
{
    struct pass *pass = context;
    const struct timeline_site *site = launch->site;
    const struct activity *activity = &launch->activity;
    const struct profile_options *options = pass->run->options;
    if ((options->since_ns && activity->start_ns < pass->range.from_ns) ||
        (options->until_ns && activity->start_ns >= pass->range.until_ns))
        return;
    uint32_t kernel = intern_find_string(
        &pass->symbols, site->config.kind == ACTIVITY_PAUSE ? DITHER_ROW : site->name);
    bool timed = activity_is_timed(activity);
    sql_rows_add(&pass->rows,
                 &(struct launch_row){
                     kernel == INTERN_ABSENT ? 0 : pass->ordinals.items[kernel], pass->host->name,
                     pass->info.processes.items[site->process].pid,
                     site->config.device == UNKNOWN_DEVICE ? -1 : (int64_t)site->config.device,
                     site->config.stream, timed ? seconds_into(pass, activity->start_ns) : NAN,
                     timed ? seconds_into(pass, activity->end_ns) : NAN,
                     launch->origin.issued_ns ? seconds_into(pass, launch->origin.issued_ns) : NAN,
                     path_of(pass, launch->origin.place.region), (int64_t)activity->bytes});
}

static void take_visit(void *context, const struct visit *visit)
{
    struct pass *pass = context;
    if (visit->end_ns < pass->range.from_ns || visit->begin_ns > pass->range.until_ns)
        return;
    int64_t depth = -1;
    for (uint32_t node = visit->region; node != TREE_ROOT;
         node = pass->places.regions.nodes.items[node].key.parent)
        depth++;
    sql_rows_add(&pass->rows,
                 &(struct visit_row){path_of(pass, visit->region), region_name(pass, visit->region),
                                     depth, pass->host->name,
                                     pass->info.processes.items[visit->process].pid, visit->thread,
                                     seconds_into(pass, visit->begin_ns),
                                     seconds_into(pass, visit->end_ns)});
}

static bool advance(void *context, int64_t complete_until_ns)
{
    const struct pass *pass = context;
    double done =
        seconds_into(pass, complete_until_ns) / (seconds_into(pass, pass->host->end_ns) + 1e-9);
    progress_report(&pass->run->options->progress, CLAMP(done, 0, 1));
    return !error_is_set(pass->rows.database->error);
}

static void walk_power(struct pass *pass)
{
    pass->sieves = new_array(pass->run->profile->sensors.count, sizeof *pass->sieves);
    walk_host(pass->run->recording, pass->host, &(struct walker){take_power, NULL, advance, pass});
    free(pass->sieves);
}

static void walk_samples(struct pass *pass)
{
    walk_host(pass->run->recording, pass->host,
              &(struct walker){take_samples, NULL, advance, pass});
}

static void walk_timeline(struct pass *pass, struct timeline_client client)
{
    client.advance = advance;
    client.context = pass;
    host_info_build(&pass->info, pass->run->recording, pass->host, pass->range);
    timeline_walk(pass->run->recording, pass->host, &pass->info, &pass->places, &client);
    host_info_free(&pass->info);
}

static void walk_launches(struct pass *pass)
{
    walk_timeline(pass, (struct timeline_client){.launch = take_launch});
}

static void walk_visits(struct pass *pass)
{
    walk_timeline(pass, (struct timeline_client){.visit = take_visit});
}

static void index_kernels(struct pass *pass)
{
    const struct profile *profile = pass->run->profile;
    VEC_EACH (row, &profile->kernels)
        if (!isnan(row->tally.calls) &&
            intern_string(&pass->symbols, row->symbol) == pass->ordinals.count)
            VEC_PUSH(&pass->ordinals, row - profile->kernels.items + 1);
}

static void pass_free(struct pass *pass)
{
    places_free(&pass->places);
    string_vec_free(&pass->paths);
    intern_free(&pass->symbols);
    VEC_FREE(&pass->ordinals);
}

static const struct {
    struct sql_table table;
    void (*walk)(struct pass *pass);
} tables[] = {
    {{"power", power_columns, .indexed = "t_s"}, walk_power},
    {{"samples", sample_columns, .indexed = "t_s"}, walk_samples},
    {{"launches", launch_columns, .indexed = "start_s"}, walk_launches},
    {{"visits", visit_columns, .indexed = "start_s"}, walk_visits},
};

void sql_events_prepare(struct database *database)
{
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        sql_table_prepare(database, &tables[i].table);
}

void sql_events_load(struct database *database, const struct sql_run *run)
{
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        struct pass pass = {run, sql_rows_begin(database, &tables[i].table, run->id)};
        index_kernels(&pass);
        VEC_EACH (host, &run->recording->hosts) {
            int64_t until_ns =
                run->options->until_ns ? host->begin_ns + run->options->until_ns : host->end_ns;
            pass.host = host;
            pass.range =
                (struct span){host->begin_ns + run->options->since_ns, MIN(until_ns, host->end_ns)};
            tables[i].walk(&pass);
        }
        sql_rows_end(&pass.rows);
        pass_free(&pass);
    }
}
