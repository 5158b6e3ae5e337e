#include "monitor/processes/rows.h"

#include <math.h>

#include "monitor/processes/estimate/ledger.h"

#define MIN_BASIS_SHARE 0.1 /* of the energy, for a weaker basis to name the whole row */
#define BASIS_NONE BASIS_COUNT

static const char *const kinds[] = {"process", "merged", "idle", "unassigned", "workload", NULL};
static const char *const bases[] = {"alone", "fitted", "utilization", "incomplete", "", NULL};

#define SHARE_FIELD(member) FIELD(struct share_row, member)
#define WORKLOAD_FIELD(member) FIELD_AS(#member, struct share_row, workload.member)
#define ESTIMATE_FIELDS                                                                            \
    WORKLOAD_FIELD(slurm_job), WORKLOAD_FIELD(pod), WORKLOAD_FIELD(container),                     \
        SHARE_FIELD(joules), SHARE_FIELD(low_joules), SHARE_FIELD(high_joules),                    \
        FIELD_AS("estimate", struct share_row, is_estimate),                                       \
        ENUM_FIELD(struct share_row, basis, bases)

const struct field process_columns[] = {SHARE_FIELD(name),
                                        SHARE_FIELD(sensor),
                                        ENUM_FIELD(struct share_row, kind, kinds),
                                        SHARE_FIELD(pid),
                                        ESTIMATE_FIELDS,
                                        SHARE_FIELD(running),
                                        SHARE_FIELD(seconds),
                                        FIELD_AS("busy_seconds", struct share_row, busy_s),
                                        FIELD_AS("recent_watts", struct share_row, watts),
                                        {0}};
const struct field *const public_process_columns = process_columns + 1;
const struct field workload_columns[] = {SHARE_FIELD(sensor), ESTIMATE_FIELDS, {0}};

static enum basis weakest_basis(const struct estimate *estimate)
{
    double all_j = 0, weaker_j = 0;
    for (enum basis basis = 0; basis < BASIS_COUNT; basis++)
        all_j += estimate->basis_j[basis];
    enum basis basis = BASIS_UNKNOWN;
    while (basis > BASIS_ALONE && (weaker_j += estimate->basis_j[basis]) <= MIN_BASIS_SHARE * all_j)
        basis--;
    return all_j > 0 ? basis : BASIS_NONE;
}

static struct share_row row_of(const struct sensor_state *entry, enum share_kind kind,
                               const struct estimate *estimate)
{
    struct bounded_energy energy = estimate->energy;
    double scale = entry->processes->scale;
    struct share_row row = {.kind = kind,
                            .is_estimate = true,
                            .seconds = NAN,
                            .busy_s = NAN,
                            .watts = NAN,
                            .joules = energy.joules * scale,
                            .low_joules = energy.low_j * scale,
                            .high_joules = energy.high_j * scale,
                            .basis = weakest_basis(estimate)};
    if (row.basis == BASIS_UNKNOWN && energy.joules <= 0)
        row.joules = NAN;
    SET_TEXT(row.sensor, "%s", entry->sensor->info.label);
    return row;
}

static struct share_row process_row(const struct sensor_state *entry,
                                    const struct process_account *process)
{
    struct share_row row = row_of(entry, SHARE_PROCESS, &process->estimates.revised);
    row.pid = process->identity.pid;
    SET_TEXT(row.name, "%s", process->identity.name);
    row.workload = process->identity.workload;
    row.running = process->listed || process->utilization[WINDOW_AFTER] > 0;
    row.last_ns = process->last_ns;
    row.seconds = ns_to_s(process->last_ns - process->first_ns);
    row.busy_s = entry->processes->ever_had_utilization ? process->busy_s : NAN;
    row.watts = process->watts;
    return row;
}

static struct share_row remainder_row(const struct sensor_state *entry, enum share_kind kind,
                                      double joules, double watts)
{
    struct share_row row = row_of(entry, kind, &(struct estimate){{joules, NAN, NAN}});
    row.watts = watts;
    return row;
}

static int compare_rows(const void *a, const void *b)
{
    const struct share_row *first = a, *second = b;
    int order = COMPARE(fmax(second->joules, 0), fmax(first->joules, 0));
    return order ? order : COMPARE(first->pid, second->pid);
}

void share_rows_sort(share_rows *rows, size_t first)
{
    if (rows->count > first)
        qsort(rows->items + first, rows->count - first, sizeof *rows->items, compare_rows);
}

share_rows process_rows(const struct monitor_state *state)
{
    share_rows rows = {0};
    VEC_EACH (entry, &state->sensors) {
        const struct process_ledger *ledger = entry->processes;
        if (!ledger || ledger->divided_j <= 0)
            continue;
        size_t first = rows.count;
        VEC_EACH (process, &ledger->processes)
            VEC_PUSH(&rows, process_row(entry, *process));
        share_rows_sort(&rows, first);
        if (ledger->merged_count)
            VEC_PUSH(&rows, row_of(entry, SHARE_MERGED, &(struct estimate){ledger->merged}));
        bool saw_rest = process_ledger_saw_rest(ledger);
        VEC_PUSH(&rows, remainder_row(entry, SHARE_IDLE, saw_rest ? ledger->revised.idle_j : NAN,
                                      saw_rest ? ledger->last_w.idle_j : NAN));
        VEC_PUSH(&rows, remainder_row(entry, SHARE_UNASSIGNED, ledger->revised.unassigned_j,
                                      ledger->last_w.unassigned_j));
    }
    return rows;
}

share_rows workload_rows(const struct monitor_state *state)
{
    share_rows rows = {0};
    VEC_EACH (entry, &state->sensors) {
        size_t first = rows.count;
        for (size_t i = 1; entry->processes && i < entry->processes->workloads.count; i++) {
            const struct workload_account *account = entry->processes->workloads.items[i];
            VEC_PUSH(&rows, row_of(entry, SHARE_WORKLOAD, &account->estimates.revised));
            VEC_LAST(&rows)->workload = account->workload;
        }
        share_rows_sort(&rows, first);
    }
    return rows;
}

const char *share_row_title(const struct share_row *row)
{
    static const char *const titles[] = {[SHARE_MERGED] = "(ended earlier)",
                                         [SHARE_IDLE] = "(idle)",
                                         [SHARE_UNASSIGNED] = "(unassigned)",
                                         [SHARE_WORKLOAD] = ""};
    return row->kind == SHARE_PROCESS ? row->name : titles[row->kind];
}

const char *share_row_basis(const struct share_row *row)
{
    return bases[row->basis];
}

char *workload_title(const struct workload *workload)
{
    char *title = copy_string("");
    if (workload->slurm_job[0])
        string_append(&title, "job %s", workload->slurm_job);
    if (workload->pod[0])
        string_append(&title, "%spod %.8s", *title ? ", " : "", workload->pod);
    if (workload->container[0])
        string_append(&title, "%scontainer %.12s", *title ? ", " : "", workload->container);
    return title;
}
