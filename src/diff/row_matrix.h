/* The figures of each row in each run, and their comparison. */
#pragma once

#include "base/diagnostics/diagnostics.h"
#include "diff/diff_row.h"

/* One row's figures in one run. */
struct cell {
    double calls;
    struct figure joules, seconds;
    bool present, split;
};

struct row_key {
    const char *name;
    enum diff_kind kind;
    uint32_t parent; /* the row of the region around it, or 0 */
};

struct row_history {
    struct row_key key;
    struct cell *cells; /* by run */
};

/* The first row must be the total. */
struct row_matrix {
    size_t before_count, run_count;
    double drift_percent;
    double total_alpha;    /* of the total's energy */
    uint32_t total_region; /* the row of a region that equals the total, or 0 */
    double min_share;      /* of the total; a smaller change of a row is never real */
    struct intern keys;
    VEC(struct row_history) rows;
};

/* Returns the index of the row. */
uint32_t row_matrix_add(struct row_matrix *matrix, size_t run, struct row_key key,
                        struct cell cell);
/* Frees the matrix. Adds a note if the runs' totals differ by more than the drift allows. */
diff_row_vec row_matrix_compare(struct row_matrix *matrix, struct diagnostics *notes);
