/* Sums accounts into the rows of a tree. */
#pragma once

#include "report/tree/tree_row.h"

/* `nodes` gives each account's node, or TREE_ROOT to leave the account out. It needs the kernels'
 * rows. Returns a new array with each node's row, or SIZE_MAX for a node that has none. */
size_t *tree_table_build(struct profile *profile, const struct analysis *analysis,
                         const struct tree *tree, const uint32_t *nodes, tree_row_vec *rows);
