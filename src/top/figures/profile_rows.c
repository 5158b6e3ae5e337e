#include "top/figures/profile_rows.h"

#include <math.h>

#include "report/registry.h"
#include "report/serving/request_rows.h"
#include "report/tree/region_kernels.h"
#include "report/tree/tree_row.h"
#include "report/views/kernel.h"
#include "report/views/process.h"
#include "report/views/region/region.h"
#include "report/views/sensor.h"
#include "symbol/kernel_names.h"

/* A run may have millions of requests, so each of these lists has only its largest rows. */
#define MAX_REQUESTS 1000
#define MAX_TENANTS 1000
#define MAX_REQUESTS_OF_TENANT 200
#define ROUNDING 1e-9            /* of the window's energy */
#define MIN_THROTTLED_SHARE 0.05 /* of the window, for a mark */

struct builder {
    struct snapshot *snapshot;
    const struct profile *profile;
    const struct joint *joint; /* or NULL */
};

static const char *keep(const struct builder *builder, char *text)
{
    const char *kept = snapshot_text(builder->snapshot, text);
    free(text);
    return kept;
}

static top_row_vec *rows_of(const struct builder *builder, uint32_t list)
{
    return &builder->snapshot->lists.items[list].rows;
}

static struct top_row row_of(const struct builder *builder, struct tally tally, const char *kind)
{
    tally.name = snapshot_text(builder->snapshot, tally.name);
    struct top_row row = top_row_blank(tally.name);
    row.tally = tally;
    row.kind = snapshot_text(builder->snapshot, kind);
    return row;
}

static void set_estimate(struct top_row *row, double low_j, double high_j, enum basis basis,
                         double watts)
{
    row->joules_low = low_j;
    row->joules_high = high_j;
    row->basis = basis_labels[basis];
    /* A row that is split by time has the power of its group, and not one of its own. */
    row->busy_watts = basis == BASIS_SPLIT ? NAN : watts;
}

static double number_in(const struct table *table, const void *row, const char *column)
{
    return field_number(table_column(table->columns, column), row);
}

static const char *text_in(const struct builder *builder, const struct table *table,
                           const void *row, const char *column)
{
    return snapshot_text(builder->snapshot, field_text(table_column(table->columns, column), row));
}

/* Each job has rows of its own for its kernels. */
static const char *job_of(const struct builder *builder, const char *symbol)
{
    const struct joint *joint = builder->joint;
    return joint && joint->jobs.count > 1 && name_job(symbol) < joint->jobs.count
               ? snapshot_text(builder->snapshot, joint->jobs.items[name_job(symbol)].name)
               : "";
}

static const char *describe_group(const struct builder *builder, const char *name)
{
    struct table table = profile_table(builder->profile, kernel_view.tables[1]);
    for (size_t i = 0; *name && i < table.row_count; i++) {
        const struct tally *group = table_row(&table, i);
        if (!text_equal(group->name, name))
            continue;
        struct formatted margin =
            format_interval(group->joules, number_in(&table, group, "joules_low"),
                            number_in(&table, group, "joules_high"));
        return keep(builder, new_string("%s: %.0f kernels spent %s +- %s", name,
                                        number_in(&table, group, "kernels"),
                                        format_si(group->joules, "J").text, margin.text));
    }
    return "";
}

static void add_kernels(const struct builder *builder)
{
    VEC_EACH (kernel, kernel_rows(builder->profile)) {
        struct top_row row = row_of(builder, kernel->tally, kind_labels[kernel->kind]);
        set_estimate(&row, kernel->joules_low, kernel->joules_high, kernel->basis, kernel->watts);
        row.key = *kernel->symbol ? snapshot_text(builder->snapshot, kernel->symbol) : row.key;
        row.group = snapshot_text(builder->snapshot, kernel->group);
        row.group_text = describe_group(builder, kernel->group);
        row.owner = kind_is_work(kernel->kind) ? job_of(builder, kernel->symbol) : "";
        VEC_PUSH(rows_of(builder, TAB_KERNELS), row);
    }
}

static struct top_row region_row_of(const struct builder *builder, const struct tree_row *region)
{
    struct top_row row = row_of(builder, region->tally, kind_labels[region->kind]);
    set_estimate(&row, region->joules_low, region->joules_high, region->basis, region->watts);
    row.key = keep(builder, new_string("%s %s", row.kind, row.tally.name));
    if (row.tally.calls == 0 && row.tally.seconds == 0)
        row.tally.calls = row.tally.seconds = NAN;
    if (kind_is_work(region->kind)) {
        row.parts = snapshot_add_list(builder->snapshot, "region or kernel");
        row.kernels = snapshot_add_list(builder->snapshot, "kernel");
    }
    return row;
}

static void add_region_kernels(const struct builder *builder, const struct top_row *regions)
{
    struct table table = profile_table(builder->profile, &region_kernel_table);
    for (size_t i = 0; i < table.row_count; i++) {
        const struct region_kernel_row *kernel = table_row(&table, i);
        struct top_row row = row_of(builder, kernel->tally, kind_labels[kernel->kind]);
        set_estimate(&row, kernel->joules_low, kernel->joules_high, kernel->basis, kernel->watts);
        row.key = snapshot_text(builder->snapshot, kernel->symbol);
        row.owner = job_of(builder, kernel->symbol);
        const struct top_row *region = &regions[kernel->region];
        VEC_PUSH(rows_of(builder, kernel->inclusive ? region->kernels : region->parts), row);
    }
}

/* Makes a list add up to its region, whose energy includes waiting GPUs and the CPUs. */
static void add_remainder(const struct builder *builder, uint32_t list, double joules, bool has_cpu)
{
    VEC_EACH (row, rows_of(builder, list))
        joules -= fmax(row->tally.joules, 0);
    struct top_row rest =
        top_row_blank(has_cpu ? "[between launches, and CPUs]" : "[between launches]");
    rest.tally.joules = joules;
    rest.kind = kind_labels[KIND_IDLE];
    if (joules > ROUNDING * builder->profile->run.joules)
        VEC_PUSH(rows_of(builder, list), rest);
}

/* Energy is cut at the window's ends, but work counts where it was declared. So the two may differ
 * by one instance, for each instance that is open at a time. */
static double unit_margin_j(const struct top_row *row, double window_s, bool is_cut)
{
    double joules = row->tally.joules;
    double share = fmax(row->joules_high - joules, joules - row->joules_low) / joules;
    double cut = is_cut ? fmax(ceil(row->tally.seconds / window_s - ROUNDING), 1) : 0;
    if (cut > 0 && !(row->tally.calls > cut))
        return NAN;
    return row->joules_per_unit * (share + (cut > 0 ? cut / (row->tally.calls - cut) : 0));
}

static void add_work(const struct builder *builder, const struct top_row *regions, bool is_cut)
{
    const tree_row_vec *tree = region_rows(builder->profile);
    struct intern paths = {0};
    VEC(const struct top_row *) by_path = {0};
    for (size_t i = 0; i < tree->count; i++)
        if (intern_string(&paths, tree->items[i].path) == by_path.count)
            VEC_PUSH(&by_path, &regions[i]);

    VEC_EACH (work, work_rows(builder->profile)) {
        uint32_t index = intern_find_string(&paths, work->tally.name);
        if (index >= by_path.count)
            continue;
        struct top_row row = *by_path.items[index];
        row.tally = row_of(builder, work->tally, "").tally;
        row.work = work->work;
        row.unit = snapshot_text(builder->snapshot, work->unit);
        row.key = keep(builder, new_string("%s\n%s", work->tally.name, row.unit));
        row.joules_per_unit = work->joules_per_unit;
        row.unit_margin_j = unit_margin_j(&row, builder->profile->run.seconds, is_cut);
        if (work->launched_nothing)
            row.remark = "(launched nothing)";
        else if (is_cut && isnan(row.unit_margin_j) && !isnan(row.joules_per_unit))
            row.remark = "(few instances)";
        VEC_PUSH(rows_of(builder, TAB_WORK), row);
    }
    VEC_FREE(&by_path);
    intern_free(&paths);
}

static void add_regions(const struct builder *builder, bool is_cut)
{
    const tree_row_vec *tree = region_rows(builder->profile);
    struct top_row *regions = new_array(tree->count, sizeof *regions);
    VEC(uint32_t) lists = {0}; /* by depth */
    VEC_PUSH(&lists, TAB_REGIONS);
    for (size_t i = 0; i < tree->count; i++) {
        regions[i] = region_row_of(builder, &tree->items[i]);
        lists.count = MIN((size_t)tree->items[i].depth + 1, lists.count);
        VEC_PUSH(rows_of(builder, *VEC_LAST(&lists)), regions[i]);
        VEC_PUSH(&lists, regions[i].parts);
    }
    add_region_kernels(builder, regions);
    for (size_t i = 0; i < tree->count; i++) {
        bool has_cpu = tree->items[i].cpu_joules > 0;
        if (!regions[i].parts)
            continue;
        add_remainder(builder, regions[i].parts, regions[i].tally.joules, has_cpu);
        add_remainder(builder, regions[i].kernels, regions[i].tally.joules, has_cpu);
    }
    add_work(builder, regions, is_cut);
    VEC_FREE(&lists);
    free(regions);
}

static void add_processes(const struct builder *builder)
{
    VEC_EACH (process, process_rows(builder->profile)) {
        struct top_row row = row_of(builder, process->job.tally, *process->host ? "process" : "");
        char *owner = copy_string("");
        if (!isnan(process->rank))
            string_append(&owner, "rank %.0f, ", process->rank);
        if (!isnan(process->pid))
            string_append(&owner, "pid %.0f ", process->pid);
        if (*process->host)
            string_append(&owner, "on %s", process->host);
        row.owner = keep(builder, owner);
        row.key = keep(builder, new_string("%s %s", row.tally.name, row.owner));
        VEC_PUSH(rows_of(builder, TAB_PROCESSES), row);
    }
}

/* A job is the sum of its kernels, so it takes their rows from the first tab. */
static uint32_t list_kernels_of(const struct builder *builder, const char *job)
{
    uint32_t list = snapshot_add_list(builder->snapshot, "kernel");
    for (size_t i = 0; i < kernel_rows(builder->profile)->count; i++) {
        struct top_row row = rows_of(builder, TAB_KERNELS)->items[i];
        bool is_its = builder->joint->jobs.count == 1 || text_equal(row.owner, job);
        row.owner = "";
        if (is_its && kind_is_work(kernel_rows(builder->profile)->items[i].kind))
            VEC_PUSH(rows_of(builder, list), row);
    }
    return list;
}

static void add_jobs(const struct builder *builder)
{
    struct table table = profile_table(builder->profile, job_view.tables[0]);
    for (size_t i = 0; i < table.row_count; i++) {
        const struct tally *job = table_row(&table, i);
        struct top_row row = row_of(builder, *job, text_in(builder, &table, job, "kind"));
        row.joules_low = number_in(&table, job, "joules_low");
        row.joules_high = number_in(&table, job, "joules_high");
        row.basis = text_in(builder, &table, job, "basis");
        row.owner = text_in(builder, &table, job, "command");
        row.dynamic_joules = number_in(&table, job, "dynamic_joules");
        row.dynamic_margin_j =
            fmax(row.dynamic_joules - number_in(&table, job, "dynamic_joules_low"),
                 number_in(&table, job, "dynamic_joules_high") - row.dynamic_joules);
        if (text_equal(row.kind, "job"))
            row.parts = list_kernels_of(builder, job->name);
        VEC_PUSH(rows_of(builder, TAB_JOBS), row);
    }
}

/* A list that keeps its first rows, and sums the others. */
struct capped_list {
    uint32_t list;
    size_t room, left_out;
    struct tally others;
};

static struct capped_list capped(uint32_t list, size_t room)
{
    return (struct capped_list){list, room, .others = {"", NAN, NAN, NAN}};
}

/* Returns the new row, or NULL if there was no room. */
static struct top_row *add_request(const struct builder *builder, struct capped_list *to,
                                   const struct request_row *request)
{
    if (request_row_is_served(request) && rows_of(builder, to->list)->count >= to->room) {
        tally_add(&to->others, &request->tally);
        to->left_out++;
        return NULL;
    }
    struct top_row row = row_of(builder, request->tally, request->kind);
    set_estimate(&row, request->joules_low, request->joules_high, request->basis, NAN);
    row.work = request->output_tokens;
    row.unit = isnan(row.work) ? "" : "output tokens";
    row.joules_per_unit = request->joules_per_output_token;
    bool is_request = text_equal(request->kind, "request");
    if (is_request) {
        row.owner =
            to->list == TAB_REQUESTS ? snapshot_text(builder->snapshot, request->tenant) : "";
        row.latency_s = request->latency_s;
        row.time_to_first_token_s = request->time_to_first_token_s;
    }
    bool failed = is_request && text_equal(request->status, "failed");
    row.remark = !request->complete ? "(incomplete)" : failed ? "(failed)" : "";
    VEC_PUSH(rows_of(builder, to->list), row);
    return VEC_LAST(rows_of(builder, to->list));
}

static void add_others(const struct builder *builder, const struct capped_list *to)
{
    if (!to->left_out)
        return;
    struct top_row row = top_row_blank("(others)");
    row.tally = to->others;
    row.tally.name = keep(builder, new_string("(%s smaller)", format_count(to->left_out).text));
    VEC_PUSH(rows_of(builder, to->list), row);
}

static void add_requests(const struct builder *builder)
{
    struct capped_list tenants = capped(TAB_TENANTS, MAX_TENANTS),
                       requests = capped(TAB_REQUESTS, MAX_REQUESTS);
    struct intern names = {0};
    VEC(struct capped_list) by_tenant = {0};
    struct table table = profile_table(builder->profile, &tenant_table);
    for (size_t i = 0; i < table.row_count; i++) {
        const struct request_row *tenant = table_row(&table, i);
        struct top_row *row = add_request(builder, &tenants, tenant);
        if (!row || !request_row_is_served(tenant) ||
            intern_string(&names, tenant->tenant) < by_tenant.count)
            continue;
        row->parts = snapshot_add_list(builder->snapshot, "request");
        VEC_PUSH(&by_tenant, capped(row->parts, MAX_REQUESTS_OF_TENANT));
    }
    table = profile_table(builder->profile, &request_table);
    for (size_t i = 0; i < table.row_count; i++) {
        const struct request_row *request = table_row(&table, i);
        add_request(builder, &requests, request);
        uint32_t tenant = request_row_is_served(request)
                              ? intern_find_string(&names, request->tenant)
                              : INTERN_ABSENT;
        if (tenant < by_tenant.count)
            add_request(builder, &by_tenant.items[tenant], request);
    }
    add_others(builder, &tenants);
    add_others(builder, &requests);
    VEC_EACH (list, &by_tenant)
        add_others(builder, list);
    VEC_FREE(&by_tenant);
    intern_free(&names);
}

static void add_sensors(const struct builder *builder)
{
    VEC_EACH (sensor, sensor_rows(builder->profile))
        if (sensor->counted || sensor->part)
            VEC_PUSH(&builder->snapshot->sensors,
                     (struct sensor_line){snapshot_text(builder->snapshot, sensor->tally.name),
                                          sensor->watts, sensor->peak_temp_c, sensor->mean_sm_mhz,
                                          sensor->throttled_seconds >
                                              MIN_THROTTLED_SHARE * sensor->tally.seconds});
}

/* The status line says that the recording runs, and so has open regions. An empty tab says what it
 * lacks. */
static bool goes_without_saying(const struct profile *profile, enum diagnostic_code code)
{
    return code == DIAGNOSTIC_recording_running || code == DIAGNOSTIC_no_requests ||
           (code == DIAGNOSTIC_regions_unended && profile->run.running);
}

void snapshot_add_profile(struct snapshot *snapshot, const struct profile *profile,
                          const struct joint *joint, bool is_cut)
{
    struct builder builder = {snapshot, profile, joint};
    snapshot->has_jobs = joint;
    snapshot->serving_seconds = profile->serving.seconds;
    snapshot->seconds = profile->run.seconds;
    snapshot->joules = profile->run.joules;
    snapshot->joules_per_output_token =
        profile->serving.present ? profile->serving.joules_per_output_token : NAN;
    VEC_EACH (note, &profile->notes.all)
        if (!goes_without_saying(profile, note->code))
            diagnostics_add(&snapshot->notes, note->code, "%s", note->text);
    snapshot->complete = diagnostics_say_complete(&snapshot->notes);
    add_sensors(&builder);
    add_kernels(&builder);
    add_regions(&builder, is_cut);
    add_processes(&builder);
    if (joint)
        add_jobs(&builder);
    if (snapshot->has_requests)
        add_requests(&builder);
}
