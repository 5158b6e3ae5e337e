/* Prints the heaviest rows of a tree, indented. */
#pragma once

#include "report/tree/tree_row.h"

#define TREE_NAME_WIDTH 64

void tree_print_regions(FILE *out, const struct profile *profile, size_t max_rows);
void tree_print_callpaths(FILE *out, const struct profile *profile, size_t max_rows);
