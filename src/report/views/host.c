/* `--by host`. */
#include <math.h>

#include "report/job_status.h"
#include "report/views/load_balance.h"

#define RANKS_WIDTH 24

struct host_row {
    struct job_row job; /* the calls and time of its launches, and all its counted energy */
    const char *ranks;  /* such as "0-3,8" */
    int64_t processes, gpus;
    double run_seconds, watts, launch_joules;
    enum host_status status;
};

typedef VEC(struct host_row) host_row_vec;

static const char *const status_labels[] = {[HOST_COMPLETE] = "complete",
                                            [HOST_CUT_OFF] = "cut off",
                                            [HOST_LOST] = "lost",
                                            [HOST_RUNNING] = "running",
                                            NULL};

static void write_status(struct text_table *table, const void *row)
{
    enum host_status status = ((const struct host_row *)row)->status;
    grid_cell(&table->grid, "%s", status == HOST_COMPLETE ? "" : status_labels[status]);
}

#define HOST(member) FIELD(struct host_row, member)

/* clang-format off */
static const struct field columns[] = {
    TALLY_COLUMNS, COLUMN(struct host_row, ranks, "ranks", UNIT_NONE), HOST(processes),
    COLUMN(struct host_row, gpus, "GPUs", UNIT_COUNT), HOST(run_seconds),
    COLUMN(struct host_row, watts, "power", UNIT_WATTS), HOST(launch_joules), BALANCE_COLUMNS,
    ENUM_FIELD(struct host_row, status, status_labels), {0}};
static const struct text_column layout[] = {
    {"name", "host"}, {"ranks", .width = RANKS_WIDTH}, {"gpus"}, {"calls"}, {"seconds"}, {"joules"},
    SHARE_COLUMN, {"watts"}, BALANCE_LAYOUT, {"status", .write = write_status}, {0}};
/* clang-format on */

static const struct table_type host_table = {"hosts", columns, sizeof(struct host_row)};

static char *ranks_of(const struct host_info *info)
{
    rank_vec ranks = {0};
    VEC_EACH (process, &info->processes)
        VEC_PUSH(&ranks, process->rank);
    for (size_t i = 0; !info->processes.count && i < info->host->files.count; i++)
        VEC_PUSH(&ranks, info->recording->files.items[info->host->files.items[i]].recorder.rank);
    char *list = format_ranks(&ranks);
    VEC_FREE(&ranks);
    return list;
}

static struct host_row row_of(struct profile *profile, const struct host_analysis *host)
{
    const struct host_info *info = &host->info;
    struct process_sums all = {0};
    VEC_EACH (sums, &host->processes)
        fields_add(process_sum_fields, &all, sums, 1);
    struct host_row row = {
        .job = {{profile_text(profile, "%s", info->host->name), all.calls, all.seconds, NAN},
                balance_of(profile, &all)},
        .ranks = profile_keep(profile, ranks_of(info)),
        .processes = (int64_t)host->processes.count,
        .run_seconds = span_seconds(info->range),
        .launch_joules = joules_if_measured(profile, all.joules, all.calls > 0),
        .status = host_status(info->recording, info->host)};
    for (uint32_t i = 0; i < info->sensors.count; i++) {
        const struct sensor_stats *sensor = &info->sensors.items[i];
        if (sensor->role == SENSOR_COUNTED)
            row.job.tally.joules = fmax(row.job.tally.joules, 0) + sensor_stats_joules(sensor);
        row.gpus += sensor->domain == DOMAIN_DEVICE;
        if (sensor->domain != DOMAIN_DEVICE || !host_info_uses(info, i))
            continue;
        balance_add_waiting(&row.job.balance, &host->fits.items[i], STATE_UNKNOWN, 1);
        balance_add_waiting(&row.job.balance, &host->fits.items[i], STATE_CONTEXT, 1);
    }
    row.job.balance.busy_s /= (double)MAX(row.gpus, 1);
    row.watts = row.job.tally.joules / row.run_seconds;
    return row;
}

static void build(struct profile *profile, const struct analysis *analysis)
{
    host_row_vec *rows = profile_rows(profile, &host_table);
    VEC_EACH (host, &analysis->hosts)
        VEC_PUSH(rows, row_of(profile, host));
    balance_compare(rows->items, rows->count, sizeof *rows->items);
    VEC_SORT(rows, tally_compare);
}

static void print_footer(FILE *out, const struct profile *profile)
{
    struct table rows = profile_table(profile, &host_table);
    const struct tally *busiest = table_row(&rows, balance_busiest(&rows));
    balance_print_summary(out, &rows, busiest->name, profile->run.joules);
}

const struct view host_view = {.name = "host",
                               .tables = {&host_table},
                               .layout = layout,
                               .topics = TOPIC_JOB,
                               .build = build,
                               .page_title = "Hosts",
                               .print_footer = print_footer};
