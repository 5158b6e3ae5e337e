/* `--each REGION`. */
#include <math.h>

#include "energy/matrix.h"
#include "report/account_totals.h"
#include "report/view.h"

#define OUTLIER_RATIO 1.25 /* to the median */
#define NAME_WIDTH 40

struct instance_row {
    struct tally tally; /* `calls` counts its launches */
    int64_t instance;   /* from 1, in order of time */
    double start_s, launch_seconds, waiting_joules, cpu_joules, watts;
    enum basis basis;
    double work;
    const char *unit;
    double joules_per_unit, thread, pid, rank;
    const char *host;
};

typedef VEC(struct instance_row) instance_row_vec;

#define INSTANCE(member) FIELD(struct instance_row, member)
#define SHOWN(member, heading, unit) COLUMN(struct instance_row, member, heading, unit)

/* clang-format off */
static const struct field columns[] = {
    TALLY_COLUMNS, SHOWN(instance, "#", UNIT_COUNT), SHOWN(start_s, "start", UNIT_SECONDS),
    INSTANCE(launch_seconds), SHOWN(waiting_joules, "waiting", UNIT_JOULES),
    SHOWN(cpu_joules, "CPU", UNIT_JOULES), SHOWN(watts, "power", UNIT_WATTS),
    ENUM_FIELD(struct instance_row, basis, basis_labels), INSTANCE(work), INSTANCE(unit),
    SHOWN(joules_per_unit, "energy each", UNIT_JOULES), SHOWN(thread, "thread", UNIT_NONE),
    INSTANCE(pid), SHOWN(rank, "rank", UNIT_NONE), INSTANCE(host), {0}};
/* clang-format on */

static const struct table_type instance_table = {"instances", columns, sizeof(struct instance_row)};

static instance_row_vec *instance_rows(const struct profile *profile)
{
    return profile_rows(profile, &instance_table);
}

static struct instance_row row_of(struct profile *profile, const struct analysis *analysis,
                                  const struct host_info *info,
                                  const struct region_instance *instance,
                                  const struct account_totals *spent, double period_s)
{
    const struct process_info *process = &info->processes.items[instance->process];
    double seconds = ns_to_s(MIN(instance->end_ns, info->range.until_ns) - instance->begin_ns),
           joules = totals_joules(spent, analysis);
    double device_s = spent->device_s + spent->waiting_s;
    bool resolved = (device_s > 0 ? device_s : seconds) >= RESOLVED_PERIODS * period_s;
    return (struct instance_row){
        .tally = {profile_keep(profile, region_tree_path(&analysis->regions, instance->region)),
                  spent->launches, seconds, joules},
        .start_s = ns_to_s(instance->begin_ns - info->host->begin_ns),
        .launch_seconds = spent->launch_s,
        .waiting_joules = device_s > 0 ? spent->waiting_j : NAN,
        .cpu_joules = spent->cpu_j > 0 ? spent->cpu_j : NAN,
        .watts = totals_watts(spent, seconds),
        .basis = joules > 0 ? (resolved ? BASIS_MEASURED : BASIS_FITTED) : BASIS_NONE,
        .work = instance->unit ? instance->work : NAN,
        .unit = profile_text(profile, "%s", instance->unit ? instance->unit : ""),
        .joules_per_unit = instance->work > 0 ? joules / instance->work : NAN,
        .thread = instance->thread,
        .pid = (double)process->pid,
        .rank = process->rank == RANK_NONE ? NAN : (double)process->rank,
        .host = profile_text(profile, "%s", info->host->name)};
}

static int compare_starts(const void *a, const void *b)
{
    return COMPARE(((const struct instance_row *)a)->start_s,
                   ((const struct instance_row *)b)->start_s);
}

static void build(struct profile *profile, const struct analysis *analysis)
{
    double period_s = analysis_longest_period_s(analysis);
    struct account_totals *spent = new_array(analysis->regions.instances.count + 1, sizeof *spent);
    for (uint32_t account = 0; account < analysis->accounts.all.count; account++)
        totals_add(&spent[analysis->accounts.all.items[account].key.instance_id], analysis,
                   account);
    VEC_EACH (host, &analysis->hosts)
        for (size_t i = instance_rows(profile)->count; i < host->instances_end; i++)
            VEC_PUSH(instance_rows(profile),
                     row_of(profile, analysis, &host->info, &analysis->regions.instances.items[i],
                            &spent[i + 1], period_s));
    VEC_SORT(instance_rows(profile), compare_starts);
    for (size_t i = 0; i < instance_rows(profile)->count; i++)
        instance_rows(profile)->items[i].instance = (int64_t)i + 1;
    free(spent);
}

/* Without a sensor, instances are compared by time. */
static double size_of(const struct instance_row *row)
{
    return isnan(row->tally.joules) ? row->tally.seconds : row->tally.joules;
}

static double median_size(const struct profile *profile)
{
    double *sizes = new_array(instance_rows(profile)->count, sizeof *sizes);
    for (size_t i = 0; i < instance_rows(profile)->count; i++)
        sizes[i] = size_of(&instance_rows(profile)->items[i]);
    double median = vector_quantile(sizes, instance_rows(profile)->count, 0.5);
    free(sizes);
    return median;
}

static void write_start(struct text_table *table, const void *row)
{
    grid_number(&table->grid, ((const struct instance_row *)row)->start_s, 3, " s");
}

static void write_outlier(struct text_table *table, const void *row)
{
    double median = *(const double *)table->context, size = size_of(row);
    grid_number(&table->grid, size > OUTLIER_RATIO * median ? size / median : NAN, 1,
                " times the median");
}

/* clang-format off */
static const struct text_column layout[] = {
    {"instance"}, {"name", "region", .width = NAME_WIDTH}, {"rank"}, {"thread"},
    {"start_s", .write = write_start}, {"calls", "launches"}, {"seconds"}, {"joules"},
    {"waiting_joules"}, {"cpu_joules"}, {"watts"}, {"joules_per_unit"},
    {.write = write_outlier, .left = true}, {0}};
/* clang-format on */

static void print(FILE *out, const struct profile *profile, size_t max_rows)
{
    const struct instance_row *first = instance_rows(profile)->items;
    bool paths_differ = false, threads_differ = false, fitted = false;
    VEC_EACH (row, instance_rows(profile)) {
        paths_differ |= !text_equal(row->tally.name, first->tally.name);
        threads_differ |= row->thread != first->thread || !text_equal(row->host, first->host);
        fitted |= row->basis == BASIS_FITTED;
    }
    double median = median_size(profile);
    struct text_table table = {columns, layout, .context = &median};
    for (size_t i = 0; i < MIN(instance_rows(profile)->count, max_rows); i++) {
        struct instance_row row = first[i];
        row.tally.name = paths_differ ? row.tally.name : "";
        row.thread = threads_differ ? row.thread : NAN;
        text_table_add(&table, &row);
    }
    text_table_print(&table, out);
    fprintf(out, "\n%s instances, with a median of %s\n",
            format_count(instance_rows(profile)->count).text,
            isnan(first->tally.joules) ? format_seconds(median).text : format_si(median, "J").text);
    if (fitted)
        fputs("Those shorter than a few readings get the power of their kernels and of that "
              "moment.\n",
              out);
}
const struct view instance_view = {.name = "instance",
                                   .tables = {&instance_table},
                                   .layout = layout,
                                   .topics = TOPIC_REGIONS | TOPIC_KERNELS,
                                   .build = build,
                                   .print = print};
