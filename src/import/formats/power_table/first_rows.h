/* A table's first rows, which tell what its header does not. */
#pragma once

#include "import/text/csv.h"
#include "import/text/number.h"

struct first_rows {
    size_t width;
    string_vec cells; /* row by row */
};

/* Of the rows that follow and have this many cells. The reader stays where it was. */
struct first_rows first_rows_read(struct csv *csv, size_t width, void (*prepare)(void *context),
                                  void *context);
void first_rows_free(struct first_rows *head);

static inline size_t first_rows_count(const struct first_rows *head)
{
    return head->cells.count / MAX(head->width, 1);
}

static inline const char *first_rows_cell(const struct first_rows *head, size_t row, size_t column)
{
    return head->cells.items[row * head->width + column];
}

/* How many different texts a column has. */
size_t first_rows_distinct(const struct first_rows *head, size_t column);
/* In how many rows it differs from the row above. */
size_t first_rows_changes(const struct first_rows *head, size_t column);
/* Whether its numbers never fall from one row to the next but `stride`. */
bool first_rows_rises(const struct first_rows *head, size_t column, size_t stride,
                      enum decimal_mark mark);
/* The characters that follow the whole part, as in ".25 W", if all rows agree; else 0. */
size_t first_rows_suffix_length(const struct first_rows *head, size_t column);
