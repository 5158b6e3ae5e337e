/* Inverts a tree for --bottom-up: rows with self energy become roots, with their callers below. */
#pragma once

#include "report/tree/tree_row.h"

void tree_invert(struct profile *profile, tree_row_vec *rows);
