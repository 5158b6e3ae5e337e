/* `--by job`. Each job's kernels are fitted apart from those of the other jobs, even if they have
 * the same names, so a job's energy is a sum of kernels, and has that sum's interval. */
#include <math.h>

#include "attribute/shared_gpu/idle_power.h"
#include "base/text.h"
#include "report/views/kernel.h"
#include "symbol/kernel_names.h"
#include "trace/jobs/joint.h"

#define NAME_WIDTH 40
#define COMMAND_WIDTH 40
#define JOB_KIND "job"
/* For a note on a job's untraced time: that time, and the share of its energy that it may add. */
#define MIN_NOTED_S 0.1
#define MIN_NOTED_SHARE 0.02

/* Standard deviations, of the work that a job did in time slices: if only the slices tell that
 * work, or if more than two jobs took turns, whose order the launches do not show. */
#define SLICING_ERROR 0.04
#define MIN_WAITED_SHARE 0.05 /* of a job's time, for it to count as taking turns */

struct job_row {
    struct tally tally;
    double joules_low, joules_high;
    double dynamic_joules, dynamic_joules_low, dynamic_joules_high; /* above idle */
    double idle_joules;                                             /* the rest of `joules` */
    enum basis basis;
    const char *kind;
    double untraced_seconds; /* with a context */
    const char *command;
};

struct job_kernel_row {
    struct tally tally;
    double joules_low, joules_high;
    enum basis basis;
    enum row_kind kind;
    const char *job;
};

typedef VEC(struct job_row) job_row_vec;
typedef VEC(struct job_kernel_row) job_kernel_row_vec;

#define JOB(member) FIELD(struct job_row, member)
#define KERNEL(member) FIELD(struct job_kernel_row, member)

/* clang-format off */
static const struct field columns[] = {
    TALLY_COLUMNS, JOB(joules_low), JOB(joules_high),
    COLUMN(struct job_row, dynamic_joules, "above idle", UNIT_JOULES), JOB(dynamic_joules_low),
    JOB(dynamic_joules_high), COLUMN(struct job_row, idle_joules, "idle", UNIT_JOULES),
    ENUM_FIELD(struct job_row, basis, basis_labels), JOB(kind), JOB(untraced_seconds),
    COLUMN(struct job_row, command, "command", UNIT_NONE), {0}};
static const struct field kernel_columns[] = {
    TALLY_COLUMNS, KERNEL(joules_low), KERNEL(joules_high),
    ENUM_FIELD(struct job_kernel_row, basis, basis_labels),
    ENUM_FIELD(struct job_kernel_row, kind, kind_labels), KERNEL(job), {0}};
/* clang-format on */

static const struct table_type job_table = {"jobs", columns, sizeof(struct job_row)};
static const struct table_type job_kernel_table = {"job_kernels", kernel_columns,
                                                   sizeof(struct job_kernel_row)};

struct job_sums {
    struct job_row row;
    VEC(uint32_t) measured; /* its kernels that the ledger knows */
    bool on_partitioned_gpu, meets_strangers;
    double rest_w; /* the most that any of its shared GPUs drew at rest; 0 if none rested */
    struct credit credit;
    double untraced_max_j; /* the most that it can have spent while it was not traced */
};

static struct job_row blank_row(const char *name, const char *kind)
{
    struct job_row row;
    fields_from_json(columns, &row, NULL);
    row.tally.name = name;
    row.kind = kind;
    return row;
}

static void add_kernel(struct profile *profile, const struct analysis *analysis,
                       struct job_sums *job, const struct kernel_row *kernel)
{
    uint32_t id = intern_find_string(&analysis->symbols, kernel->symbol);
    job->row.tally.calls += kernel->tally.calls;
    if (ledger_knows(analysis->ledger, id))
        VEC_PUSH(&job->measured, id);
    else
        job->row.tally.seconds += kernel->tally.seconds;
    VEC_PUSH((job_kernel_row_vec *)profile_rows(profile, &job_kernel_table),
             (struct job_kernel_row){kernel->tally, kernel->joules_low, kernel->joules_high,
                                     kernel->basis, kernel->kind, job->row.tally.name});
}

/* While a process held a context on a device, and its launches are not known. */
static double untraced_seconds(const struct host_info *info, const struct process_info *process,
                               const struct device_info *device)
{
    span_vec unknown = {0};
    VEC_PUSH(&unknown, (struct span){process->complete_until_ns, TIME_MAX_NS});
    VEC_EACH (span, &process->untraced)
        VEC_PUSH(&unknown, *span);
    VEC_EACH (span, &process->losses)
        VEC_PUSH(&unknown, *span);
    spans_join(&unknown, 0);
    double seconds = 0;
    VEC_EACH (context, &device->contexts) {
        struct span held = span_clip(span_clip(*context, info->range),
                                     (struct span){TIME_MIN_NS, process->life.until_ns});
        seconds += span_seconds(held) > 0 ? ns_to_s(spans_overlap_ns(&unknown, held)) : 0;
    }
    VEC_FREE(&unknown);
    return seconds;
}

/* The energy of a sensor that went to no launch, and may not be idle energy. */
static double unexplained_j(const struct device_fit *fit)
{
    return fit->idle_joules[STATE_UNTRACED] + fit->idle_joules[STATE_SHARED];
}

static void add_devices(struct job_sums *jobs, const struct host_analysis *host)
{
    const struct host_info *info = &host->info;
    double *rest_w = new_array(host->fits.count, sizeof *rest_w);
    for (uint32_t i = 0; i < host->fits.count; i++)
        if (info->sensors.items[i].domain == DOMAIN_DEVICE && info->sensors.items[i].shared.count)
            rest_w[i] = idle_power_lowest_w(info, i);
    VEC_EACH (process, &info->processes) {
        struct job_sums *job = &jobs[joint_job_of(info->recording, process->file)];
        VEC_EACH (device, &process->devices) {
            if (device->sensor >= host->fits.count || !device->contexts.count)
                continue;
            const struct sensor_stats *sensor = &info->sensors.items[device->sensor];
            double seconds = untraced_seconds(info, process, device);
            job->row.untraced_seconds += seconds;
            job->untraced_max_j +=
                fmin(seconds * sensor->peak_w, unexplained_j(&host->fits.items[device->sensor]));
            job->on_partitioned_gpu |= sensor->info.partitioned;
            job->meets_strangers |= sensor->shared.count > 0;
            job->rest_w = fmax(job->rest_w, rest_w[device->sensor]);
        }
    }
    free(rest_w);
}

/* A job without launches spent nothing, unless nothing could have shown them. */
static bool is_known_to_rest(const struct profile *profile, const struct joint_job *job,
                             const struct job_sums *sums)
{
    if (isnan(profile->run.joules) || sums->row.tally.calls > 0 || sums->row.untraced_seconds > 0)
        return false;
    VEC_EACH (file, &job->recording->files)
        VEC_EACH (meta, &file->metadata)
            if (meta->kind == METADATA_CONTEXT)
                return true;
    return false;
}

static bool takes_turns(const struct job_sums *job)
{
    return job->credit.waited_s > MIN_WAITED_SHARE * job->credit.own_s;
}

/* An error in one job's work moves energy to or from any job that it took turns with. Returns the
 * margin for that. */
static double slicing_margin_j(struct job_sums *jobs, size_t count, const struct analysis *analysis)
{
    for (uint32_t i = 0; i < analysis->accounts.all.count; i++) {
        const struct account_key *key = &analysis->accounts.all.items[i].key;
        if (key->kind != ACCOUNT_LAUNCHES || !key->symbol)
            continue;
        uint32_t job = name_job(intern_key(&analysis->symbols, key->kernel));
        credit_add(&jobs[MIN(job, count - 1)].credit, ledger_account(analysis->ledger, i));
    }
    size_t turning = 0;
    for (const struct job_sums *job = jobs; job < jobs + count; job++)
        turning += takes_turns(job);
    double unsure_j = 0;
    for (const struct job_sums *job = jobs; turning > 1 && job < jobs + count; job++) {
        if (!takes_turns(job))
            continue;
        double seconds = turning > 2 ? job->credit.waited_s : job->credit.unsure_s;
        struct estimate sum =
            ledger_estimate(analysis->ledger, job->measured.items, job->measured.count);
        unsure_j = fmax(unsure_j, fmin(seconds / job->credit.own_s, 1) * sum.dynamic_j);
    }
    return Z_95 * SLICING_ERROR * unsure_j;
}

static void estimate_job(struct job_sums *job, const struct ledger *ledger, double slicing_j)
{
    const uint32_t *kernels = job->measured.items;
    size_t count = job->measured.count;
    struct estimate sum = ledger_estimate_part(ledger, kernels, NULL, count, 0);
    double *ones = new_array(count, sizeof *ones), idle_margin_j = 0;
    for (size_t i = 0; i < count; i++) {
        ones[i] = 1;
        idle_margin_j += Z_95 * ledger->records.items[kernels[i]].sum.idle_sd_j;
    }
    double margin_j = Z_95 * ledger_dynamic_sum(ledger, kernels, ones, count).sd_j;
    free(ones);
    if (takes_turns(job)) {
        margin_j = hypot(margin_j, slicing_j);
        sum.low_j = fmax(sum.joules - hypot(sum.joules - sum.low_j, slicing_j), 0);
        sum.high_j = sum.joules + hypot(sum.high_j - sum.joules, slicing_j);
    }

    /* Beside another process, any gap may hold that one's work, so the fit cannot find idle power.
     * But idle power is no higher than the readings are at rest. */
    double rest_j = job->rest_w * sum.own_s;
    if (rest_j > 0 && sum.joules - sum.dynamic_j > MAX_IDLE_RISE * rest_j) {
        sum.dynamic_j = fmax(sum.joules - rest_j, 0);
        idle_margin_j = (MAX_IDLE_RISE - 1) * rest_j;
        margin_j = hypot(sum.high_j - sum.joules, idle_margin_j);
    }

    struct job_row *row = &job->row;
    row->tally.seconds += sum.own_s;
    row->tally.joules = sum.joules;
    row->dynamic_joules = sum.dynamic_j;
    row->idle_joules = sum.joules - sum.dynamic_j;
    row->basis = count ? sum.basis : BASIS_NONE;
    /* The ledger lowers `low_j` for what another process may have spent. */
    double below_j = fmax(margin_j, hypot(sum.joules - sum.low_j, idle_margin_j));
    row->joules_low = sum.low_j;
    double unseen_j = job->untraced_max_j + job->credit.ceded_j;
    row->joules_high = sum.high_j + unseen_j;
    row->dynamic_joules_low = fmax(sum.dynamic_j - below_j, 0);
    double above_j = job->meets_strangers && rest_j == 0 ? INFINITY : margin_j;
    row->dynamic_joules_high = fmin(sum.dynamic_j + above_j + unseen_j, row->joules_high);
    if (job->on_partitioned_gpu) { /* any of it may be that of a slice that was not recorded */
        row->joules_low = row->dynamic_joules_low = 0;
        row->basis = count ? BASIS_SPLIT : BASIS_NONE;
    }
}

static bool saw_other_processes(const struct analysis *analysis)
{
    VEC_EACH (host, &analysis->hosts)
        VEC_EACH (sensor, &host->info.sensors)
            if (sensor->domain == DOMAIN_DEVICE && sensor->shared.count)
                return true;
    return false;
}

/* The fit takes a job for another process while that job alone is not traced. */
static void add_other_rows(struct profile *profile, const struct analysis *analysis,
                           job_row_vec *rows)
{
    VEC_EACH (kernel, kernel_rows(profile)) {
        if (kind_is_work(kernel->kind))
            continue;
        struct job_row row = blank_row("", kind_labels[kernel->kind]);
        row.tally = kernel->tally;
        bool is_shared = text_equal(kernel->tally.name, SHARED_ROW);
        if (kernel->kind == KIND_IDLE && !is_shared)
            row.idle_joules = row.tally.joules;
        if (is_shared && !saw_other_processes(analysis)) {
            row.tally.name = UNTRACED_ROW;
            row.kind = kind_labels[KIND_UNTRACED];
        }
        if (kernel->kind == KIND_UNTRACED && text_equal(VEC_LAST(rows)->kind, row.kind))
            tally_add(&VEC_LAST(rows)->tally, &row.tally);
        else
            VEC_PUSH(rows, row);
    }
}

static void build(struct profile *profile, const struct analysis *analysis)
{
    const struct joint *joint = analysis->recording->joint;
    if (!joint)
        return;
    struct job_sums *jobs = new_array(joint->jobs.count, sizeof *jobs);
    for (size_t i = 0; i < joint->jobs.count; i++) {
        const struct recording *own = joint->jobs.items[i].recording;
        struct job_row *row = &jobs[i].row;
        *row = blank_row(profile_text(profile, "%s", joint->jobs.items[i].name), JOB_KIND);
        row->tally.calls = row->tally.seconds = row->untraced_seconds = 0;
        row->command = profile_text(
            profile, "%s", own->files.items[own->hosts.items[0].files.items[0]].recorder.command);
    }
    VEC_EACH (kernel, kernel_rows(profile))
        if (kind_is_work(kernel->kind))
            add_kernel(profile, analysis,
                       &jobs[MIN(name_job(kernel->symbol), joint->jobs.count - 1)], kernel);
    VEC_EACH (host, &analysis->hosts)
        add_devices(jobs, host);

    double slicing_j = slicing_margin_j(jobs, joint->jobs.count, analysis);
    job_row_vec *rows = profile_rows(profile, &job_table);
    for (size_t i = 0; i < joint->jobs.count; i++) {
        struct job_sums *job = &jobs[i];
        if (job->measured.count || is_known_to_rest(profile, &joint->jobs.items[i], job))
            estimate_job(job, analysis->ledger, slicing_j);
        if (job->row.untraced_seconds > MIN_NOTED_S &&
            job->untraced_max_j > MIN_NOTED_SHARE * fmax(job->row.tally.joules, 0))
            DIAGNOSE(&profile->notes, job_untraced, job->row.tally.name,
                     format_seconds(job->row.untraced_seconds).text);
        VEC_PUSH(rows, job->row);
        VEC_FREE(&job->measured);
    }
    free(jobs);
    VEC_SORT(rows, tally_compare);
    add_other_rows(profile, analysis, rows);
}

static void write_margin(struct text_table *table, double joules, double low_j, double high_j,
                         const char *mark)
{
    if (isnan(low_j) || high_j == 0)
        grid_cell(&table->grid, "%s", "");
    else
        grid_cell(&table->grid, "+- %s%s", format_interval(joules, low_j, high_j).text, mark);
}

static void write_interval(struct text_table *table, const void *item)
{
    const struct job_row *row = item;
    write_margin(table, row->tally.joules, row->joules_low, row->joules_high,
                 row->basis == BASIS_SPLIT ? " ~" : "");
}

static void write_dynamic_interval(struct text_table *table, const void *item)
{
    const struct job_row *row = item;
    write_margin(table, row->dynamic_joules, row->dynamic_joules_low, row->dynamic_joules_high, "");
}

/* clang-format off */
static const struct text_column layout[] = {
    {"name", "job", .width = NAME_WIDTH}, {"calls"}, {"seconds"}, {"joules"},
    {.write = write_interval, .left = true}, SHARE_COLUMN, {"dynamic_joules"},
    {.write = write_dynamic_interval, .left = true}, {"idle_joules"},
    {"command", .width = COMMAND_WIDTH}, {0}};
/* clang-format on */

static void print(FILE *out, const struct profile *profile, size_t max_rows)
{
    struct text_table table = {columns, layout, profile->run.joules};
    size_t jobs = 0;
    bool any_split = false;
    VEC_EACH (row, (job_row_vec *)profile_rows(profile, &job_table)) {
        if (text_equal(row->kind, JOB_KIND) && ++jobs > max_rows)
            continue;
        text_table_add(&table, row);
        any_split |= row->basis == BASIS_SPLIT;
    }
    text_table_print(&table, out);
    if (jobs > max_rows)
        fprintf(out, "(%zu more)\n", jobs - max_rows);
    if (any_split)
        fputs("\n~ the readings cannot tell this job from the GPU's other work, so it is split "
              "mostly by time\n",
              out);
}

const struct view job_view = {.name = "job",
                              .tables = {&job_table, &job_kernel_table},
                              .layout = layout,
                              .topics = TOPIC_JOB,
                              .build = build,
                              .is_unstored = true,
                              .print = print};
