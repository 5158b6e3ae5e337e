/* The tables of processes and of hosts. */
#include <math.h>

#include "base/text.h"
#include "view/cells.h"
#include "view/view.h"

#define RANKS_WIDTH 24

/* Which row worked longest, and what all spent on waiting. */
struct verdict {
    double imbalance, waiting_j, communication_j;
    size_t busiest;
};

static void weigh(struct verdict *verdict, const struct balance *balance, size_t row)
{
    verdict->waiting_j += fmax(balance->waiting_joules, 0);
    verdict->communication_j += fmax(balance->communication_joules, 0);
    if (balance->imbalance > verdict->imbalance) {
        verdict->imbalance = balance->imbalance;
        verdict->busiest = row;
    }
}

static void print_verdict(FILE *out, const struct profile *profile, const struct verdict *verdict,
                          const char *busiest)
{
    char *line = NULL;
    if (verdict->imbalance >= 0.0005 || verdict->waiting_j > 0)
        fputc('\n', out);
    if (verdict->imbalance >= 0.0005) {
        line = new_string("%s computed %.1f%% longer than the mean", busiest,
                          100 * verdict->imbalance);
        print_wrapped(out, "imbalance: ", line);
        free(line);
    }
    if (verdict->waiting_j > 0) {
        fprintf(out, "waiting: %s (%.1f%%) between launches",
                format_si(verdict->waiting_j, "J").text,
                100 * verdict->waiting_j / profile->run.joules);
        if (verdict->communication_j > 0)
            fprintf(out, ", and %s (%.1f%%) in communication kernels",
                    format_si(verdict->communication_j, "J").text,
                    100 * verdict->communication_j / profile->run.joules);
        fputc('\n', out);
    }
}

static void add_balance(struct grid *grid, const struct balance *balance)
{
    grid_cells(grid, format_si(balance->waiting_joules, "J").text,
               balance->communication_seconds > 0
                   ? format_si(balance->communication_joules, "J").text
                   : "",
               NULL);
    if (isnan(balance->imbalance))
        grid_cell(grid, "%s", "");
    else
        grid_cell(grid, "%+.1f%%", round(1000 * balance->imbalance) / 10 + 0.0);
}

static void print_remainder(FILE *out, size_t count, size_t max_rows)
{
    if (count > max_rows)
        fprintf(out, "(%zu more)\n", count - max_rows);
}

void print_process_rows(FILE *out, const struct profile *profile, size_t max_rows)
{
    struct grid grid = {.alignments = "llrrrrrrrrr"};
    grid_cells(&grid, "process", "host", "rank", "pid", "calls", "time", "energy", "share",
               "waiting", "comm", "imbalance", NULL);
    struct verdict verdict = {0};
    size_t processes = 0;
    VEC_EACH (row, &profile->processes) {
        weigh(&verdict, &row->balance, (size_t)(row - profile->processes.items));
        bool is_process = !isnan(row->balance.communication_seconds);
        if (is_process && ++processes > max_rows)
            continue;
        grid_cells(&grid, row->tally.name, row->host, NULL);
        grid_number(&grid, row->rank, 0, "");
        grid_number(&grid, row->pid, 0, "");
        add_amounts(&grid, &row->tally);
        add_share(&grid, profile, row->tally.joules);
        add_balance(&grid, &row->balance);
    }
    grid_print(&grid, out);
    print_remainder(out, processes, max_rows);
    const struct process_row *row = &profile->processes.items[verdict.busiest];
    char *busiest = isnan(row->rank) ? new_string("%s (pid %.0f)", row->tally.name, row->pid)
                                     : new_string("rank %.0f on %s", row->rank, row->host);
    print_verdict(out, profile, &verdict, busiest);
    free(busiest);
}

void print_host_rows(FILE *out, const struct profile *profile, size_t max_rows)
{
    struct grid grid = {.alignments = "llrrrrrrrrrl"};
    grid_cells(&grid, "host", "ranks", "GPUs", "calls", "time", "energy", "share", "power",
               "waiting", "comm", "imbalance", "", NULL);
    struct verdict verdict = {0};
    for (size_t i = 0; i < profile->hosts.count; i++) {
        const struct host_row *row = &profile->hosts.items[i];
        weigh(&verdict, &row->balance, i);
        if (i >= max_rows)
            continue;
        grid_cell(&grid, "%s", row->tally.name);
        add_text(&grid, row->ranks, RANKS_WIDTH);
        add_count(&grid, (double)row->gpus);
        add_amounts(&grid, &row->tally);
        add_share(&grid, profile, row->tally.joules);
        grid_cell(&grid, "%s", format_si(row->watts, "W").text);
        add_balance(&grid, &row->balance);
        grid_cell(&grid, "%s", text_equal(row->status, "complete") ? "" : row->status);
    }
    grid_print(&grid, out);
    print_remainder(out, profile->hosts.count, max_rows);
    print_verdict(out, profile, &verdict, profile->hosts.items[verdict.busiest].tally.name);
}
