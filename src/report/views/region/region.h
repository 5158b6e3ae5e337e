/* `--by region`. Its first table is in tree/tree_row.h, and this is its second. */
#pragma once

#include "report/profile.h"

/* The work that a region declared in one unit. The name is the region's path. */
struct work_row {
    struct tally tally;
    double work;
    const char *unit;
    double joules_per_unit;
    bool launched_nothing; /* although the program uses launches */
};

typedef VEC(struct work_row) work_row_vec;

extern const struct table_type work_table;

static inline work_row_vec *work_rows(const struct profile *profile)
{
    return profile_rows(profile, &work_table);
}
