/* Reads a CSV table whose columns are found by name, in any order. Blank rows and repeated headers
 * are skipped, and any other row that does not fit is an error. */
#pragma once

#include "import/text/csv.h"

#define COLUMN_ABSENT SIZE_MAX

struct csv_column {
    const char *name; /* or several aliases, with | between them */
    bool optional;
    bool unquoted;   /* its text may contain separators, and absorbs a row's extra cells */
    size_t position; /* these two are set by csv_table_open() */
    size_t alias;    /* the alias that the header uses */
};

struct csv_table {
    struct csv csv;
    struct csv_column *columns;
    size_t column_count, header_cells;
    bool cut_off; /* the last line had no end and too few cells, and was skipped */
    struct error *error;
};

/* Finds the header. Close the table even if this fails. */
bool csv_table_open(struct csv_table *table, struct stream *stream, struct csv_column *columns,
                    size_t column_count, struct error *error);
/* False at the end, and on an error. */
bool csv_table_next(struct csv_table *table);
void csv_table_close(struct csv_table *table);

/* Cells of the current row, by their index in the columns asked for. An absent column is empty. */
const char *csv_table_text(const struct csv_table *table, size_t column);
/* Exact, since nanoseconds since 1970 do not fit in a double. */
bool csv_table_integer(struct csv_table *table, size_t column, int64_t *value);
/* Rounds to the nearest integer. */
bool csv_table_rounded(struct csv_table *table, size_t column, int64_t *value);
/* An integer that is not negative; 0 where the cell is missing. */
bool csv_table_count(struct csv_table *table, size_t column, int64_t *value);
/* Sets the error, with the file, line and cell. Returns false. */
bool csv_table_reject(struct csv_table *table, size_t column, const char *problem);
