#include <math.h>

#include "report/job_status.h"
#include "report/rows.h"

#define PROCESS(member) FIELD(struct process_row, member)
#define HOST(member) FIELD(struct host_row, member)
#define BALANCE(row, member) FIELD_AS(#member, struct row, balance.member)
#define BALANCE_COLUMNS(row)                                                                       \
    BALANCE(row, waiting_joules), BALANCE(row, waiting_seconds),                                   \
        BALANCE(row, communication_joules), BALANCE(row, communication_seconds),                   \
        BALANCE(row, imbalance)

/* clang-format off */
const struct field process_columns[] = {
    TALLY_COLUMNS, PROCESS(pid), PROCESS(rank), PROCESS(host), BALANCE_COLUMNS(process_row), {0}};
const struct field host_columns[] = {
    TALLY_COLUMNS, HOST(ranks), HOST(processes), HOST(gpus), HOST(run_seconds), HOST(watts),
    HOST(launch_joules), BALANCE_COLUMNS(host_row), HOST(status), {0}};
/* clang-format on */

static const struct balance unknown_balance = {NAN, NAN, NAN, NAN, NAN, NAN};

static void add_waiting(struct balance *balance, const struct device_fit *fit,
                        enum device_state state, double share)
{
    balance->waiting_joules = fmax(balance->waiting_joules, 0) + share * fit->idle_joules[state];
    balance->waiting_seconds = fmax(balance->waiting_seconds, 0) + share * fit->idle_seconds[state];
}

static double seconds_with_context(const struct host_info *info, const struct process_info *process,
                                   uint32_t sensor)
{
    double seconds = 0;
    VEC_EACH (device, &process->devices) {
        if (device->sensor != sensor)
            continue;
        seconds += info->imported;
        VEC_EACH (context, &device->contexts) {
            int64_t from_ns = MAX(context->from_ns, info->range.from_ns);
            int64_t until_ns = MIN(context->until_ns, process->life.until_ns);
            seconds += fmax(ns_to_s(MIN(until_ns, info->range.until_ns) - from_ns), 0);
        }
    }
    return seconds;
}

/* A GPU's gaps go to the processes that held a context on it, by how long they did. */
static void share_gaps(const struct host_analysis *host, uint32_t sensor, struct process_row *rows)
{
    const struct host_info *info = &host->info;
    double all_s = 0;
    VEC_EACH (process, &info->processes)
        all_s += seconds_with_context(info, process, sensor);
    for (size_t i = 0; i < info->processes.count; i++) {
        double own_s = seconds_with_context(info, &info->processes.items[i], sensor);
        if (own_s > 0)
            add_waiting(&rows[i].balance, &host->fits.items[sensor],
                        info->imported ? STATE_UNKNOWN : STATE_CONTEXT, own_s / all_s);
    }
}

static double measured(const struct profile *profile, double joules, double seconds)
{
    return joules == 0 && (seconds > 0 || isnan(profile->run.joules)) ? NAN : joules;
}

static struct balance balance_of(const struct profile *profile, const struct process_sums *sums)
{
    struct balance balance = unknown_balance;
    balance.communication_joules = measured(profile, sums->communication_j, sums->communication_s);
    balance.communication_seconds = sums->communication_s;
    balance.computing_seconds = sums->computing_s;
    return balance;
}

static void add_processes(struct profile *profile, const struct host_analysis *host)
{
    size_t first = profile->processes.count;
    for (size_t i = 0; i < host->processes.count; i++) {
        const struct process_info *process = &host->info.processes.items[i];
        const struct process_sums *sums = &host->processes.items[i];
        VEC_PUSH(&profile->processes,
                 (struct process_row){
                     .tally = {profile_text(profile, "%s", process->name), sums->calls,
                               sums->seconds, measured(profile, sums->joules, sums->calls)},
                     .pid = process->pid ? (double)process->pid : NAN,
                     .rank = process->rank == RANK_NONE ? NAN : (double)process->rank,
                     .host = profile_text(profile, "%s", host->info.host->name),
                     .balance = balance_of(profile, sums)});
    }
    for (uint32_t sensor = 0; host->processes.count && sensor < host->domains.count; sensor++)
        if (host->domains.items[sensor] == DOMAIN_DEVICE)
            share_gaps(host, sensor, &profile->processes.items[first]);
}

static const char *ranks_of(struct profile *profile, const struct analysis *analysis,
                            const struct host_info *info)
{
    rank_vec ranks = {0};
    VEC_EACH (process, &info->processes)
        VEC_PUSH(&ranks, process->rank);
    for (size_t i = 0; !info->processes.count && i < info->host->files.count; i++)
        VEC_PUSH(&ranks,
                 analysis->recording->files.items[info->host->files.items[i]].recorder.rank);
    char *list = ranks_spell(&ranks);
    const char *kept = profile_text(profile, "%s", list);
    free(list);
    VEC_FREE(&ranks);
    return kept;
}

static void add_host(struct profile *profile, const struct analysis *analysis,
                     const struct host_analysis *host)
{
    const struct host_info *info = &host->info;
    struct process_sums all = {0};
    VEC_EACH (sums, &host->processes) {
        all.calls += sums->calls;
        all.seconds += sums->seconds;
        all.joules += sums->joules;
        all.communication_s += sums->communication_s;
        all.communication_j += sums->communication_j;
        all.computing_s += sums->computing_s;
    }
    struct host_row row = {
        .tally = {profile_text(profile, "%s", info->host->name), all.calls, all.seconds, NAN},
        .ranks = ranks_of(profile, analysis, info),
        .processes = (int64_t)host->processes.count,
        .run_seconds = ns_to_s(info->range.until_ns - info->range.from_ns),
        .launch_joules = measured(profile, all.joules, all.calls),
        .balance = balance_of(profile, &all),
        .status = host_status(analysis->recording, info->host)};
    for (size_t i = 0; i < info->sensors.count; i++) {
        if (host->counted.items[i])
            row.tally.joules =
                fmax(row.tally.joules, 0) + sensor_stats_joules(&info->sensors.items[i]);
        if (host->domains.items[i] != DOMAIN_DEVICE)
            continue;
        row.gpus++;
        if (!host_info_uses(info, (uint32_t)i))
            continue;
        add_waiting(&row.balance, &host->fits.items[i], STATE_UNKNOWN, 1);
        add_waiting(&row.balance, &host->fits.items[i], STATE_CONTEXT, 1);
    }
    row.watts = row.tally.joules / row.run_seconds;
    VEC_PUSH(&profile->hosts, row);
}

/* One that has a share of the work. */
struct worker {
    struct balance *balance;
    double busy_s;
};

typedef VEC(struct worker) worker_vec;

/* Communication is left out, since it stretches to fill the time of those that are early. */
static void enlist(worker_vec *workers, const struct tally *tally, struct balance *balance,
                   int64_t gpus)
{
    if (tally->calls > 0)
        VEC_PUSH(workers,
                 (struct worker){balance, balance->computing_seconds / (double)MAX(gpus, 1)});
}

static void compare_workers(worker_vec *workers)
{
    double mean_s = 0;
    VEC_EACH (worker, workers)
        mean_s += worker->busy_s / (double)workers->count;
    VEC_EACH (worker, workers)
        worker->balance->imbalance =
            workers->count > 1 && mean_s > 0 ? worker->busy_s / mean_s - 1 : NAN;
    VEC_FREE(workers);
}

void rows_add_job(struct profile *profile, const struct analysis *analysis)
{
    VEC_EACH (host, &analysis->hosts) {
        add_processes(profile, host);
        add_host(profile, analysis, host);
    }
    worker_vec workers = {0};
    VEC_EACH (row, &profile->processes)
        enlist(&workers, &row->tally, &row->balance, 1);
    compare_workers(&workers);
    VEC_EACH (row, &profile->hosts)
        enlist(&workers, &row->tally, &row->balance, row->gpus);
    compare_workers(&workers);

    VEC_SORT(&profile->processes, tally_compare);
    VEC_SORT(&profile->hosts, tally_compare);
    VEC_EACH (row, &profile->kernels)
        if (!kernel_row_is_work(row))
            VEC_PUSH(&profile->processes,
                     (struct process_row){row->tally, NAN, NAN, "", unknown_balance});
}
