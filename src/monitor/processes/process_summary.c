#include "monitor/processes/process_summary.h"

#include <math.h>

#include "base/units.h"
#include "monitor/processes/estimate/ledger.h"
#include "monitor/processes/rows.h"
#include "table/grid.h"

#define MAX_SHOWN 10    /* processes of a GPU; JSON has them all */
#define NOTE_SHARE 0.05 /* of a GPU's energy or time */

static void add_energy(struct grid *grid, const struct share_row *row)
{
    grid_cells(grid, isnan(row->joules) ? "unknown" : format_si(row->joules, "J").text,
               format_si(row->low_joules, "J").text, format_si(row->high_joules, "J").text, NULL);
}

static void add_row(struct grid *grid, const struct share_row *row)
{
    char *workload = workload_title(&row->workload);
    grid_cell(grid, "%s", row->sensor);
    grid_number(grid, row->pid ? (double)row->pid : NAN, 0, "");
    grid_cells(grid, share_row_title(row), workload, format_seconds(row->busy_s).text, NULL);
    add_energy(grid, row);
    grid_cell(grid, "%s", share_row_basis(row));
    free(workload);
}

/* Adds one row for the processes from `row` on, and returns the last of them. */
static struct share_row *add_rest(struct grid *grid, struct share_row *row)
{
    double joules = 0;
    size_t count = 0;
    for (; row[count].kind == SHARE_PROCESS; count++)
        joules += fmax(row[count].joules, 0);
    grid_cells(grid, row->sensor, "", NULL);
    grid_cell(grid, "(%zu more)", count);
    grid_cells(grid, "", "", format_si(joules, "J").text, "", "", "", NULL);
    return row + count - 1;
}

static bool has_processes(const struct monitor_state *state)
{
    VEC_EACH (entry, &state->sensors)
        if (entry->processes && entry->processes->processes.count &&
            entry->processes->divided_j > 0)
            return true;
    return false;
}

/* Prints the sums of the workloads, unless each is just one of the rows above. */
static void print_workloads(const struct monitor_state *state, const share_rows *processes,
                            FILE *out)
{
    share_rows rows = workload_rows(state), sums = {0};
    VEC_EACH (row, &rows) {
        size_t at = 0;
        while (at < sums.count && !workload_equal(&sums.items[at].workload, &row->workload))
            at++;
        VEC_EXTEND(&sums, at + 1);
        sums.items[at].workload = row->workload;
        sums.items[at].joules += row->joules;
        sums.items[at].low_joules += row->low_joules;
        sums.items[at].high_joules += row->high_joules;
    }
    share_rows_sort(&sums, 0);
    size_t members = 0;
    VEC_EACH (row, processes)
        members += workload_is_known(&row->workload);
    if (members > sums.count) {
        struct grid grid = {.alignments = "lrrr"};
        grid_cells(&grid, "on all GPUs", "estimate", "at least", "at most", NULL);
        for (size_t i = 0; i < MIN(sums.count, MAX_SHOWN); i++) {
            char *title = workload_title(&sums.items[i].workload);
            grid_cell(&grid, "%s", title);
            add_energy(&grid, &sums.items[i]);
            free(title);
        }
        fputc('\n', out);
        grid_print(&grid, out);
        if (sums.count > MAX_SHOWN)
            fprintf(out, "and %zu more, which --json lists\n", sums.count - MAX_SHOWN);
    }
    VEC_FREE(&rows);
    VEC_FREE(&sums);
}

void process_summary_print(const struct monitor_state *state, FILE *out)
{
    if (!has_processes(state))
        return;
    share_rows rows = process_rows(state);
    struct grid grid = {.alignments = "lrllrrrrl"};
    grid_cells(&grid, "GPU", "pid", "process", "part of", "busy", "estimate", "at least", "at most",
               "basis", NULL);
    size_t shown = 0;
    VEC_EACH (row, &rows) {
        shown = row->kind == SHARE_PROCESS ? shown + 1 : 0;
        if (shown > MAX_SHOWN)
            row = add_rest(&grid, row);
        else if (row->kind != SHARE_UNASSIGNED || row->joules > 0)
            add_row(&grid, row);
    }
    fputc('\n', out);
    grid_print(&grid, out);
    print_workloads(state, &rows, out);
    fputs("A process's energy is above idle, and is estimated from the driver's utilization.\n",
          out);
    VEC_FREE(&rows);
}

static void add_table(json_t *summary, const char *name, const struct field *columns,
                      share_rows rows)
{
    struct table table = {name, columns, rows.items, rows.count, sizeof *rows.items};
    json_object_set_new(summary, name, table_to_json(&table));
    VEC_FREE(&rows);
}

void process_summary_to_json(const struct monitor_state *state, json_t *summary)
{
    add_table(summary, "processes", process_columns, process_rows(state));
    add_table(summary, "workloads", workload_columns, workload_rows(state));
}

static const char *why_unassigned(const struct sensor_state *entry, double seconds)
{
    if (entry->sensor->info.partitioned)
        return "the driver gives no utilization under MIG";
    if (entry->processes->unlisted_s > NOTE_SHARE * seconds)
        return "the driver did not list its processes";
    if (entry->processes->blind_s > NOTE_SHARE * seconds)
        return "the driver gave no utilization by process, as under MPS";
    return "no listed process accounts for it; some may have ended within a second, or be hidden "
           "(in a container, share the host's pids)";
}

static void check_ledger(const struct sensor_state *entry, double seconds,
                         struct diagnostics *notes)
{
    const struct process_ledger *ledger = entry->processes;
    const char *label = entry->sensor->info.label;
    double unassigned = ledger->revised.unassigned_j / ledger->divided_j;
    double assigned_j = 0, by_utilization_j = 0;
    bool any_foreign = false;
    VEC_EACH (process, &ledger->processes) {
        const struct estimate *estimate = &(*process)->estimates.revised;
        assigned_j += estimate->energy.joules;
        by_utilization_j = fmax(by_utilization_j, estimate->basis_j[BASIS_UTILIZATION]);
        any_foreign |= !(*process)->identity.found && (*process)->listed;
    }
    if (unassigned > NOTE_SHARE &&
        (ledger->processes.count || ledger->unlisted.busy_s > 0 || ledger->unlisted_s > 0))
        DIAGNOSE(notes, processes_unassigned, 100 * unassigned, label,
                 why_unassigned(entry, seconds));
    if (by_utilization_j > NOTE_SHARE * ledger->divided_j)
        DIAGNOSE(notes, processes_not_told_apart, label);
    if (!idle_power_is_measured(&ledger->idle) && assigned_j > 0)
        DIAGNOSE(notes, processes_include_idle, label,
                 ledger->idle.without_context.count ? "the part of idle power that a context adds"
                                                    : "its idle power");
    if (any_foreign)
        DIAGNOSE(notes, processes_not_found, label);
}

void process_summary_check(const struct monitor_state *state, struct diagnostics *notes)
{
    VEC_EACH (entry, &state->sensors)
        if (entry->processes && entry->processes->divided_j > 0)
            check_ledger(entry, ns_to_s(entry->processes->now_ns - state->origin_ns), notes);
}
