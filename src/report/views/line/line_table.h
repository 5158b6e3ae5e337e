/* Splits each kernel's energy over its source lines in proportion to their samples. That is a
 * model: it assumes that a stalled warp costs as much as one that computes. */
#pragma once

#include "report/view.h"

struct line_row {
    struct tally tally; /* `calls` counts samples */
    enum basis basis;   /* none for a kernel without samples, and for the rows in brackets */
    const char *kernel, *function, *file;
    double line;
    const char *inlined_at; /* "file:line" in the outermost function */
    double kernel_share;
    const char *stalls; /* such as "long_scoreboard 81%, wait 9%" */
};

typedef VEC(struct line_row) line_row_vec;

extern const struct table_type line_table;

static inline line_row_vec *line_rows(const struct profile *profile)
{
    return profile_rows(profile, &line_table);
}

void line_table_build(struct profile *profile, const struct analysis *analysis);
