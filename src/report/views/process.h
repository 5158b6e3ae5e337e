/* The rows of `--by process`. */
#pragma once

#include "report/views/load_balance.h"

struct process_row {
    struct job_row job;
    double pid, rank;
    const char *host; /* empty for a row in brackets */
};

typedef VEC(struct process_row) process_row_vec;

extern const struct table_type process_table;

static inline process_row_vec *process_rows(const struct profile *profile)
{
    return profile_rows(profile, &process_table);
}
