/* Each kernel's part of each region, for `top`. It is built only if the analysis options ask for
 * it, and is not cached. */
#pragma once

#include "report/view.h"

struct region_kernel_row {
    struct tally tally;
    double joules_low, joules_high, watts;
    enum basis basis;
    enum row_kind kind;
    const char *symbol;
    int64_t region; /* an index into the table of regions */
    bool inclusive; /* of the regions below. If not, the region itself made these launches */
};

extern const struct table_type region_kernel_table;

/* `nodes` has each account's node in `tree`, and `row_of_node` is from tree_table_build(). */
void region_kernels_build(struct profile *profile, const struct analysis *analysis,
                          const struct tree *tree, const uint32_t *nodes,
                          const size_t *row_of_node);
