/* Reads a log with a row of power readings for each time. Formats differ only in how their columns
 * get names. A few bad rows are skipped with a note; many are an error. */
#pragma once

#include "import/session.h"
#include "import/text/csv.h"

struct table_dialect {
    /* Whether a table begins at this row. If so, it names the columns in the vocabulary of
     * column_names.c. */
    bool (*begins)(struct csv *csv, const struct settings *settings, string_vec *names);
    bool has_header; /* else that row holds data */
    bool ragged;     /* rows may have more cells than have names */
    enum date_order date_order;
    /* Optional: parses a row that holds no readings, and returns whether it was such a row. */
    bool (*parse_other)(struct source *source, const struct csv *csv);
};

/* Returns the same as a file_importer. */
bool power_table_read(const struct table_dialect *dialect, struct import_session *session,
                      struct stream *stream, struct error *error);
/* Sets the error for a file that no importer recognised. */
void power_table_explain(struct stream *stream, struct error *error);
