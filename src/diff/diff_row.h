/* The comparison of a total, a kernel or a region. */
#pragma once

#include "base/vec.h"
#include "diff/change.h"
#include "table/common_columns.h"

enum diff_kind {
    DIFF_TOTAL,
    DIFF_KERNEL,
    DIFF_REGION,
    DIFF_EACH, /* one steady instance, beside the rows of whole runs */
};

extern const char *const diff_kind_labels[];

struct diff_row {
    struct tally tally; /* the means of the runs after */
    enum diff_kind kind;
    double calls_before;
    struct change energy, time;
    bool split; /* its energy was split by time in some run */
    /* Without the nested regions that changed. Unknown inside a region that is new or gone. */
    struct change rest_energy, rest_time;
    bool has_changed_parts, is_inside_change;
};

typedef VEC(struct diff_row) diff_row_vec;

/* Whether it shows a change that no other row of its kind shows. */
static inline bool diff_row_has_own_change(const struct diff_row *row)
{
    return change_is_real(&row->rest_energy) || change_is_real(&row->rest_time);
}
