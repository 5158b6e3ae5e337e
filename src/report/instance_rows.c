#include <math.h>

#include "report/rows.h"
#include "report/tree_rows.h"

#define INSTANCE(member) FIELD(struct instance_row, member)
/* clang-format off */
const struct field instance_columns[] = {
    TALLY_COLUMNS, INSTANCE(instance), INSTANCE(start_s), INSTANCE(launch_seconds),
    INSTANCE(waiting_joules), INSTANCE(cpu_joules), INSTANCE(watts), INSTANCE(basis), INSTANCE(work),
    INSTANCE(unit), INSTANCE(joules_per_unit), INSTANCE(thread), INSTANCE(pid), INSTANCE(rank),
    INSTANCE(host), {0}};
/* clang-format on */

static const char *path_of(struct profile *profile, const struct tree *tree, uint32_t node)
{
    const char *path = NULL;
    for (; node != TREE_ROOT; node = tree->nodes.items[node].key.parent) {
        const char *name = tree->nodes.items[node].key.name;
        path = profile_text(profile, "%s%s%s", *name ? name : UNNAMED, path ? PATH_SEPARATOR : "",
                            path ? path : "");
    }
    return path ? path : "";
}

static struct instance_row row_of(struct profile *profile, const struct analysis *analysis,
                                  const struct host_info *info, const struct visit *visit,
                                  const struct spending *spent, double period_s)
{
    const struct process_info *process = &info->processes.items[visit->process];
    double seconds = ns_to_s(MIN(visit->end_ns, info->range.until_ns) - visit->begin_ns),
           joules = spending_joules(spent, analysis);
    double device_s = spent->device_s + spent->waiting_s;
    bool shown = (device_s > 0 ? device_s : seconds) >= SHOWN_PERIODS * period_s;
    return (struct instance_row){
        .tally = {path_of(profile, &analysis->places.regions, visit->region), spent->launches,
                  seconds, joules},
        .start_s = ns_to_s(visit->begin_ns - info->host->begin_ns),
        .launch_seconds = spent->launch_s,
        .waiting_joules = device_s > 0 ? spent->waiting_j : NAN,
        .cpu_joules = spent->cpu_j > 0 ? spent->cpu_j : NAN,
        .watts = spending_watts(spent, seconds),
        .basis = joules > 0 ? basis_name(shown ? BASIS_MEASURED : BASIS_FITTED) : "",
        .work = visit->unit ? visit->work : NAN,
        .unit = profile_text(profile, "%s", visit->unit ? visit->unit : ""),
        .joules_per_unit = visit->work > 0 ? joules / visit->work : NAN,
        .thread = visit->thread,
        .pid = (double)process->pid,
        .rank = process->rank == RANK_NONE ? NAN : (double)process->rank,
        .host = profile_text(profile, "%s", info->host->name)};
}

static int compare_starts(const void *a, const void *b)
{
    return COMPARE(((const struct instance_row *)a)->start_s,
                   ((const struct instance_row *)b)->start_s);
}

void rows_add_instances(struct profile *profile, const struct analysis *analysis)
{
    double period_s = analysis_longest_period_s(analysis);
    struct spending *spent = new_array(analysis->places.instances.count + 1, sizeof *spent);
    for (uint32_t account = 0; account < analysis->accounts.all.count; account++)
        spending_add(&spent[analysis->accounts.all.items[account].key.instance], analysis, account);
    VEC_EACH (host, &analysis->hosts)
        for (size_t i = profile->instances.count; i < host->instances_until; i++)
            VEC_PUSH(&profile->instances,
                     row_of(profile, analysis, &host->info, &analysis->places.instances.items[i],
                            &spent[i + 1], period_s));
    VEC_SORT(&profile->instances, compare_starts);
    for (size_t i = 0; i < profile->instances.count; i++)
        profile->instances.items[i].instance = (int64_t)i + 1;
    free(spent);
}
