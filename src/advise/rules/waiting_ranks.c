/* Ranks with less work wait for the busiest, in communication kernels or idle. */
#include <math.h>

#include "advise/rules/registry.h"
#include "base/units.h"
#include "report/views/process.h"

static double computing_s(const struct process_row *row)
{
    return row->job.tally.seconds - row->job.balance.communication_seconds;
}

/* Processes that are not ranks of a job need not wait for each other. */
static bool is_working_rank(const struct process_row *row)
{
    return !isnan(row->rank) && !isnan(row->job.balance.imbalance);
}

static void find(const struct evidence *evidence, struct finding *finding)
{
    const struct process_row *busiest = NULL;
    double ranks = 0, all_s = 0, communication_s = 0, communication_j = 0;
    VEC_EACH (row, process_rows(evidence->profile)) {
        if (!is_working_rank(row))
            continue;
        busiest = !busiest || computing_s(row) > computing_s(busiest) ? row : busiest;
        ranks++;
        all_s += computing_s(row);
        communication_s += row->job.balance.communication_seconds;
        communication_j += fmax(row->job.balance.communication_joules, 0);
    }
    if (!busiest || ranks < 2)
        return;
    /* With equal shares, the job would be shorter by the busiest rank's excess, on every GPU. */
    double waited_s = ranks * computing_s(busiest) - all_s;
    double in_kernels_s = fmin(waited_s, communication_s);
    finding->joules = (in_kernels_s > 0 ? in_kernels_s / communication_s * communication_j : 0) +
                      fmin(waited_s - in_kernels_s, evidence->work_s - evidence->launches_s) *
                          evidence->idle_watts;
    finding->saving = (struct saving){0, finding->joules};
    finding->evidence = new_string(
        "Rank %.0f on %s computed %.0f%% longer than the mean of %.0f ranks. The others had %s to "
        "wait in all.",
        busiest->rank, busiest->host, 100 * waited_s / all_s, ranks, format_seconds(waited_s).text);
    finding->remedy = copy_string(
        "Give the ranks equal work: batch by tokens and not by samples, or move layers or cells "
        "away from that rank. If their work is equal, that rank's GPU is slow: see `report --by "
        "sensor`.");
}

const struct rule waiting_ranks_rule = {"waiting-ranks", "Balance the work among the ranks", find};
