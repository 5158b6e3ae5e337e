#pragma once

#include "energy/ledger.h"

/* Sorts kernels that the fit cannot separate, given largest first, into groups whose sums it knows.
 * Writes a number from 1 for each, the largest group first, or 0 for one that stays alone. Returns
 * the number of groups. */
uint32_t groups_find(const struct ledger *ledger, const uint32_t *kernels, size_t count,
                     uint32_t *groups);
