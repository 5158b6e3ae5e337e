/* A table whose rows each belong to a run, and whose other columns are the fields of a struct. */
#pragma once

#include "export/sql/database.h"
#include "table/table.h"

struct sql_table {
    const char *name;
    const struct field *columns;
    bool numbered;       /* its rows get an `ordinal`, from 1 */
    const char *indexed; /* a column to index with the run, or NULL */
};

struct sql_rows {
    struct database *database;
    const struct sql_table *table;
    int64_t run_id, count;
    VEC(struct sql_value) values;
};

/* Creates the table, or adds the columns that an earlier version lacked. */
void sql_table_prepare(struct database *database, const struct sql_table *table);

struct sql_rows sql_rows_begin(struct database *database, const struct sql_table *table,
                               int64_t run_id);
void sql_rows_add(struct sql_rows *rows, const void *record);
void sql_rows_end(struct sql_rows *rows);

/* Prepares a numbered table, and adds all rows of `from`. */
void sql_table_load(struct database *database, struct table from, int64_t run_id);
