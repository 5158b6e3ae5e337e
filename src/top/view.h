/* What the user has chosen to look at, and the rows that this selects from a snapshot. */
#pragma once

#include "top/draw/columns.h"
#include "top/figures/watcher.h"

#define MAX_FILTER_BYTES 64
#define DEFAULT_WINDOW_NS (10 * NS_PER_S)

enum page {
    PAGE_TABLE,
    PAGE_HELP,
    PAGE_NOTES,
};

/* A row that was opened. It is found again in each snapshot by its key or, without one, its name.
 */
struct path_step {
    char *key, *name;
};

struct top_view {
    struct query query;
    struct query other_window; /* to which `w` goes back from the whole run */
    enum tab tab;
    VEC(struct path_step) path;
    bool only_kernels; /* of the open region, at any depth */
    enum column sort;
    bool reversed;
    char filter[MAX_FILTER_BYTES];
    bool editing_filter;

    char *selected_key; /* the cursor follows this row; NULL keeps it on the first */
    size_t cursor, first_shown;
    enum page page;
    size_t page_offset;
    size_t page_lines; /* how many rows the last frame had room for */
};

struct listing {
    const struct row_list *list;      /* NULL if a row on the path is not in this snapshot */
    const struct top_row *opened;     /* the last row of the path, or NULL */
    VEC(const struct top_row *) rows; /* those that the filter admits, sorted */
    bool has_column[COLUMN_COUNT];    /* any row of the list has a value there */
    enum column sort;                 /* the view's, if the list has it */
};

/* The snapshot may be NULL. */
struct listing listing_make(const struct top_view *view, const struct snapshot *snapshot);
void listing_free(struct listing *listing);
/* One row for all from `first` on, whose name is put into `label`. The rows of work overlap, so
 * they have no sum. */
struct top_row listing_sum_rest(const struct listing *listing, const struct snapshot *snapshot,
                                size_t first, struct formatted *label);

/* Moves the cursor to where its row now is or, if that is gone, keeps it within the rows. */
void view_place_cursor(struct top_view *view, const struct listing *listing);
/* Drops the steps of the path from `depth` on. */
void view_cut_path(struct top_view *view, size_t depth);
void view_free(struct top_view *view);
