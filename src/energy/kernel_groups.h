/* Groups the kernels that the fit cannot separate, so that each group's sum is well determined. */
#pragma once

#include "energy/ledger.h"

/* `kernels` must be sorted by energy, largest first. Writes each one's group, numbered from 1 in
 * order of the groups' first members, or 0 if it is in none. Returns the number of groups. */
uint32_t groups_find(const struct ledger *ledger, const uint32_t *kernels, size_t count,
                     uint32_t *groups);
