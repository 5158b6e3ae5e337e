/* Sums accounts into the rows of a tree. */
#pragma once

#include "report/tree/tree_row.h"

enum tree_charge {
    CHARGE_ALL,
    CHARGE_WORK_ONLY, /* the energy between launches stays in the rows in brackets */
};

/* `nodes` gives each account's node, or TREE_ROOT to leave the account out. It needs the kernels'
 * rows. Returns a new array with each node's row, or SIZE_MAX for a node that has none. */
size_t *tree_table_build(struct profile *profile, const struct analysis *analysis,
                         const struct tree *tree, const uint32_t *nodes, enum tree_charge charge,
                         tree_row_vec *rows);
