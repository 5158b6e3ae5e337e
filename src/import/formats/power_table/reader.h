/* Reads a log that has a row of power readings for each time. Formats differ only in how their
 * columns get names. A few bad rows are skipped and told of; many are an error. */
#pragma once

#include "import/session.h"
#include "import/text/csv.h"

struct table_dialect {
    /* Whether a table begins at this row. If so, it names the columns, in the words of columns.c.
     */
    bool (*begins)(struct csv *csv, const struct settings *settings, string_vec *names);
    bool has_header; /* else that row holds data */
    bool ragged;     /* rows may have more cells than have names */
    enum date_order date_order;
    /* Optional: takes a row that holds no readings, and returns whether it was one. */
    bool (*parse_other)(struct source *source, const struct csv *csv);
};

/* As an importer's read_file. */
bool power_table_read(const struct table_dialect *dialect, struct import_session *session,
                      struct stream *stream, struct error *error);
/* Says why no format took the file. */
void power_table_explain(struct stream *stream, struct error *error);
