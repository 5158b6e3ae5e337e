/* Divides the energy of a mix of processes. */
#pragma once

#include "monitor/processes/estimate/accounts.h"
#include "monitor/processes/estimate/idle_power.h"

/* The energy that goes to no process. */
struct remainder {
    double idle_j, unassigned_j;
};

enum version {
    VERSION_SETTLED,
    VERSION_REVISED,
    VERSION_RUNNING
};

struct bounded_energy mix_above_idle(const struct mix *mix, struct idle_estimate idle);
/* The sum over its members. */
double mix_busy_s(const struct mix *mix);
/* The fraction of the GPU's busy time that no member accounts for, or 0 if that may be noise. */
double mix_hidden_share(const struct mix *mix);
/* Adds the mix's energy to that version of its members' and their workloads' estimates, and the
 * rest to `remainder`. A member without a workload stands for processes that are not listed. */
void mix_divide(const struct mix *mix, struct idle_estimate idle, double hidden_share,
                enum version version, struct remainder *remainder);
