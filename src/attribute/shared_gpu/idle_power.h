/* What a GPU draws while the program holds a context and nothing runs. A region pays this for its
 * waiting on a shared GPU, so that it pays the same as on its own, and nothing of another process's
 * work. */
#pragma once

#include "attribute/account.h"
#include "attribute/idle_attribution.h"
#include "resolve/host_info.h"

#define MAX_IDLE_RISE 1.15 /* from the lowest level, as the board warms up */

/* The lowest lasting level with a context, and the highest reading that still means an idle GPU.
 * Each is 0 if the GPU was never seen idle, and reads the host's samples again. */
double idle_power_lowest_w(const struct host_info *info, uint32_t sensor);
double idle_power_highest_w(const struct host_info *info, uint32_t sensor);

/* Adds that energy to the accounts' waiting. `idle` must be finished. If there is any such waiting,
 * this reads the host's samples again. */
void idle_power_bill_shared(const struct idle_attribution *idle, const struct host_info *info,
                            uint32_t sensor, const struct device_fit *fit,
                            struct accounts *accounts);
