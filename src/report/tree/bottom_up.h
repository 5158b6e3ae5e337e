/* Inverts a tree, for --bottom-up: first what spent energy itself, and below each its callers. */
#pragma once

#include "report/tree/tree_row.h"

void tree_invert(struct profile *profile, tree_row_vec *rows);
