/* Prints the heaviest rows of a tree, indented. */
#pragma once

#include "report/tree/tree_row.h"

#define TREE_NAME_WIDTH 64

void tree_print_regions(FILE *out, const struct profile *profile, size_t max_rows);
void tree_print_callpaths(FILE *out, const struct profile *profile, size_t max_rows);

#define SPLIT_LEGEND "~ too brief or too regular to be told from its neighbours, so split by time\n"

/* Adds the cell that follows a row's energy: its interval, or "~". */
void tree_write_interval(struct grid *grid, enum basis basis, double joules, double low_j,
                         double high_j);
