/* A table's first rows, from which the layout infers what the header does not say. */
#pragma once

#include "import/text/csv.h"
#include "import/text/number.h"

struct first_rows {
    size_t width;
    string_vec cells; /* row by row */
};

/* Reads ahead, keeping the data rows that have `width` cells. The reader's position is restored. */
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
/* Whether the column rises between rows that are `stride` apart, in all but 2% of the rows. */
bool first_rows_rises(const struct first_rows *head, size_t column, size_t stride,
                      enum decimal_mark mark);
/* The length of what follows the integer part, as in ".25 W", if all rows agree; otherwise 0. */
size_t first_rows_suffix_length(const struct first_rows *head, size_t column);
