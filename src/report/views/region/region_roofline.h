/* Estimates the energy of regions by the roofline that `ergtrace bench` saved. */
#pragma once

#include "report/tree/tree_row.h"

/* Sets `roofline_joules` for the regions that declared both FLOP and bytes. */
void roofline_estimate_regions(struct profile *profile, const struct analysis *analysis,
                               const size_t *row_of_node);
