/* The comparison of a region's steady instances. */
#pragma once

#include "diff/diff.h"
#include "report/steady/steady_profile.h"

/* What is left of the drift without start-up: the power of a busy GPU as it warms. */
#define DEFAULT_STEADY_DRIFT_PERCENT 2.0

/* The caller sets the first four members. */
struct each_diff {
    const char *region;
    const struct steady_profile *runs; /* each has a steady instance */
    double drift_percent;
    bool replaces_rows; /* as --each asks; otherwise it adds one row to those of the whole runs */

    const char *unit; /* of the work that all runs declare; NULL if figures are per instance */
    struct diff_row total;
    struct change by_counts; /* see count_model.h */
    /* These have no verdict. */
    struct change work, between_s; /* per instance */
    struct change with_outliers;   /* the energy, with the long and short instances */
    char *row_name;
};

/* What the figures are divided by. */
static inline double each_amount(const struct each_diff *each, struct instance_sums sums)
{
    return each->unit ? sums.work : sums.count;
}

/* Whether its rows are per instance or per unit of work, and not per run. */
static inline bool diff_is_per_instance(const struct diff *diff)
{
    return diff->each && diff->each->replaces_rows;
}
