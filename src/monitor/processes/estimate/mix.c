#include "monitor/processes/estimate/mix.h"

#include <math.h>

/* The GPU's utilization is of an instant, and a process's of a window, so their sums differ by a
 * share that falls with the square root of the time. */
#define HIDDEN_MIN_BUSY_S 5.0
#define HIDDEN_NOISE 2.0 /* that share's limit after one busy second */
#define HIDDEN_MIN_SHARE 0.1
#define HIDDEN_SURE_SHARE 0.3
#define ROUNDING 0.01 /* utilization comes in whole percent */

struct bounded_energy mix_above_idle(const struct mix *mix, struct idle_estimate idle)
{
    double seconds = mix->unmeasured_s, most_idle_j = seconds > 0 ? idle.high_w * seconds : 0;
    return (struct bounded_energy){fmax(mix->joules - mix->idle.joules - idle.watts * seconds, 0),
                                   fmax(mix->joules - mix->idle.high_j - most_idle_j, 0),
                                   fmax(mix->joules - mix->idle.low_j - idle.low_w * seconds, 0)};
}

double mix_busy_s(const struct mix *mix)
{
    double busy_s = 0;
    VEC_EACH (member, &mix->members)
        busy_s += member->busy_s;
    return busy_s;
}

double mix_hidden_share(const struct mix *mix)
{
    if (mix->gpu_busy_s < HIDDEN_MIN_BUSY_S)
        return 0;
    double share = 1 - mix_busy_s(mix) / mix->gpu_busy_s;
    double rounding = ROUNDING * mix->seconds * (double)mix->members.count / mix->gpu_busy_s;
    double noise = CLAMP(HIDDEN_NOISE / sqrt(mix->gpu_busy_s), HIDDEN_MIN_SHARE, HIDDEN_SURE_SHARE);
    return share >= noise + rounding ? share : 0;
}

static struct estimate *version_of(struct estimates *estimates, enum version version)
{
    if (version == VERSION_RUNNING)
        return &estimates->running;
    return version == VERSION_SETTLED ? &estimates->settled : &estimates->revised;
}

static enum basis basis_of(const struct mix *mix, double hidden_share)
{
    if (mix->blind)
        return BASIS_UNKNOWN;
    if (hidden_share > 0)
        return BASIS_UTILIZATION;
    if (mix->members.count == 1)
        return BASIS_ALONE;
    VEC_EACH (member, &mix->members)
        if (!member->process->is_fitted)
            return BASIS_UTILIZATION;
    return BASIS_FITTED;
}

/* The bounds assume nothing about the split: whoever shared a window may have used all of it, or
 * none. */
static void credit(struct estimate *estimate, struct bounded_energy above, double share,
                   enum basis basis)
{
    estimate->energy.joules += share * above.joules;
    estimate->energy.low_j += basis == BASIS_ALONE ? above.low_j : 0;
    estimate->energy.high_j += above.high_j;
    estimate->basis_j[basis] += above.joules;
}

static double weight_of(const struct mix *mix, const struct mix_member *member)
{
    /* Just before or after their work, members have no utilization. */
    return member->process->busy_w * (member->busy_s + 1e-9 * mix->seconds);
}

/* Credits the workload of `first` with the shares of all its members, unless an earlier member has
 * done so. */
static void credit_workload(const struct mix *mix, const struct mix_member *first,
                            struct bounded_energy above, double share_per_weight, enum basis basis,
                            struct estimate *estimate)
{
    double weight = 0;
    size_t count = 0;
    VEC_EACH (member, &mix->members) {
        if (member->process->workload != first->process->workload)
            continue;
        if (member < first)
            return;
        weight += weight_of(mix, member);
        count++;
    }
    double share = weight * share_per_weight;
    credit(estimate, above, share,
           count == mix->members.count && share > 1 - 1e-6 ? BASIS_ALONE : basis);
}

void mix_divide(const struct mix *mix, struct idle_estimate idle, double hidden_share,
                enum version version, struct remainder *remainder)
{
    struct bounded_energy above = mix_above_idle(mix, idle);
    enum basis basis = basis_of(mix, hidden_share);
    double weights = 0, assigned = 0;
    VEC_EACH (member, &mix->members)
        weights += weight_of(mix, member);
    double share_per_weight = !mix->blind && weights > 0 ? (1 - hidden_share) / weights : 0;
    VEC_EACH (member, &mix->members) {
        struct process_account *process = member->process;
        if (!process->workload)
            continue;
        double share = weight_of(mix, member) * share_per_weight;
        assigned += share;
        credit(version_of(&process->estimates, version), above, share, basis);
        credit_workload(mix, member, above, share_per_weight, basis,
                        version_of(&process->workload->estimates, version));
        if (version == VERSION_RUNNING)
            process->watts = mix->blind ? NAN : share * above.joules / mix->seconds;
    }
    remainder->idle_j += mix->joules - above.joules;
    remainder->unassigned_j += assigned > 1 - 1e-9 ? 0 : (1 - assigned) * above.joules;
}
