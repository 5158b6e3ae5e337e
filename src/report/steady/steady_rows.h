/* Sums accounts into the rows of a steady profile. Names and relative errors come from the profile
 * of the whole run. */
#pragma once

#include "report/account_totals.h"
#include "report/steady/steady_sums.h"
#include "report/views/kernel.h"

#define WAITING_ROW "[waiting]"

struct steady_rows {
    struct steady_profile *steady;
    struct profile *profile;
    struct intern symbols, paths; /* of the profile's kernels and regions */
    VEC(const struct kernel_row *) kernels;
    VEC(const struct tree_row *) regions;
    struct intern keys; /* of the steady rows */
};

/* Adds the first row. */
struct steady_rows steady_rows_open(struct steady_profile *steady, struct profile *profile,
                                    const char *region);
/* The relative error, at 95%, of what a region spent other than by waiting. */
double steady_rows_region_error(const struct steady_rows *rows, const struct region_tree *regions,
                                uint32_t node);
void steady_row_add(struct steady_row *row, size_t batch, const struct account_totals *spent,
                    double seconds, double relative_error);
/* Adds the kernels and nested regions of an analysis that had `steady_batches`. */
void steady_rows_add_accounts(struct steady_rows *rows, const struct analysis *analysis);
void steady_rows_close(struct steady_rows *rows);
