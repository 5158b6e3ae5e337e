/* Sums accounts up into a tree's rows. */
#pragma once

#include "attribute/analysis.h"

/* `nodes` gives each account's, or TREE_ROOT to leave it out. A node of the kind "outside" goes
 * last. Needs the kernels' rows. Returns the row of each node, or SIZE_MAX where it has none. */
size_t *tree_rows_add(struct profile *profile, const struct analysis *analysis,
                      const struct tree *tree, const uint32_t *nodes, tree_row_vec *rows);

/* All but the name and the kind unknown. */
struct tree_row tree_row_blank(const char *name, const char *kind);
/* Sets their `path`. */
void tree_rows_trace_paths(struct profile *profile, tree_row_vec *rows);
/* The order in which to list the nodes of a tree, given a row for each; the root is left out. */
uint32_t *tree_rows_order(const struct tree *tree, const struct tree_row *rows);

/* What an account adds to a row, with the launches' own time on their GPUs. */
struct spending {
    double joules, waiting_j, cpu_j, waiting_s, device_s;
    double untraced_j;
    double launches, launch_s, cpu_s;
};

void spending_add(struct spending *sum, const struct analysis *analysis, uint32_t account);
/* NaN where no sensor saw any of it. */
double spending_joules(const struct spending *spending, const struct analysis *analysis);
/* The GPUs' power while they were its; or, without any, the host's over `seconds`. */
double spending_watts(const struct spending *spending, double seconds);
/* Of the sensors whose energy is split. */
double analysis_longest_period_s(const struct analysis *analysis);
