/* Statements contain only our own table and column names. Users' text is passed as values. */
#include "export/sql/sql_table.h"

#include <stdio.h>

#include "base/text.h"

static const char *type_of(const struct field *column)
{
    static const char *const names[] = {
        [FIELD_INTEGER] = "BIGINT", [FIELD_REAL] = "DOUBLE PRECISION",
        [FIELD_FLAG] = "BOOLEAN",   [FIELD_STRING] = "TEXT",
        [FIELD_CHARS] = "TEXT",     [FIELD_ENUM] = "TEXT"};
    return names[column->type];
}

/* Frees the statement. */
static void execute(struct database *database, char *statement)
{
    database->execute(database, statement);
    free(statement);
}

static bool has_column(struct database *database, const char *table, const char *column)
{
    char *query = database->column_query(table, column);
    bool found = database->query_int(database, query) > 0;
    free(query);
    return found;
}

/* Returns how many columns there are. */
static size_t list_columns(const struct sql_table *table, bool with_types, char **list)
{
    size_t size, count = 1 + table->numbered;
    FILE *out = open_memstream(list, &size);
    const char *key_type = with_types ? " BIGINT NOT NULL" : "";
    fprintf(out, "(run_id%s", key_type);
    if (table->numbered)
        fprintf(out, ", ordinal%s", key_type);
    for (const struct field *column = table->columns; column->name; column++, count++)
        fprintf(out, ", \"%s\"%s%s", column->name, with_types ? " " : "",
                with_types ? type_of(column) : "");
    if (with_types && !table->indexed)
        fprintf(out, ", PRIMARY KEY (run_id%s)", table->numbered ? ", ordinal" : "");
    fputc(')', out);
    fclose(out);
    return count;
}

void sql_table_prepare(struct database *database, const struct sql_table *table)
{
    if (has_column(database, table->name, "run_id")) {
        for (const struct field *column = table->columns; column->name; column++)
            if (!has_column(database, table->name, column->name))
                execute(database, new_string("ALTER TABLE \"%s\" ADD COLUMN \"%s\" %s", table->name,
                                             column->name, type_of(column)));
        return;
    }
    char *columns = NULL;
    list_columns(table, true, &columns);
    execute(database, new_string("CREATE TABLE \"%s\" %s", table->name, columns));
    free(columns);
    if (table->indexed)
        execute(database, new_string("CREATE INDEX %s_by_time ON \"%s\" (run_id, %s)", table->name,
                                     table->name, table->indexed));
}

struct sql_rows sql_rows_begin(struct database *database, const struct sql_table *table,
                               int64_t run_id)
{
    char *columns = NULL;
    size_t count = list_columns(table, false, &columns);
    database->begin_rows(database, table->name, columns, count);
    free(columns);
    return (struct sql_rows){database, table, run_id};
}

static struct sql_value value_of(const struct field *column, const void *record)
{
    const void *member = (const char *)record + column->offset;
    switch (column->type) {
    case FIELD_INTEGER:
        return (struct sql_value){FIELD_INTEGER, .integer = *(const int64_t *)member};
    case FIELD_REAL:
        return (struct sql_value){FIELD_REAL, .real = *(const double *)member};
    case FIELD_FLAG:
        return (struct sql_value){FIELD_FLAG, .integer = *(const bool *)member};
    default:
        return (struct sql_value){FIELD_STRING,
                                  .text = text_valid_utf8(field_text(column, record))};
    }
}

void sql_rows_add(struct sql_rows *rows, const void *record)
{
    rows->values.count = 0;
    VEC_PUSH(&rows->values, (struct sql_value){FIELD_INTEGER, .integer = rows->run_id});
    if (rows->table->numbered)
        VEC_PUSH(&rows->values, (struct sql_value){FIELD_INTEGER, .integer = ++rows->count});
    for (const struct field *column = rows->table->columns; column->name; column++)
        VEC_PUSH(&rows->values, value_of(column, record));
    rows->database->add_row(rows->database, rows->values.items, rows->values.count);
    VEC_EACH (value, &rows->values)
        if (value->type == FIELD_STRING)
            free(value->text);
}

void sql_rows_end(struct sql_rows *rows)
{
    rows->database->end_rows(rows->database);
    VEC_FREE(&rows->values);
}

void sql_table_load(struct database *database, struct table from, int64_t run_id)
{
    struct sql_table table = {from.name, from.columns, .numbered = true};
    sql_table_prepare(database, &table);
    struct sql_rows rows = sql_rows_begin(database, &table, run_id);
    for (size_t i = 0; i < from.row_count; i++)
        sql_rows_add(&rows, table_row(&from, i));
    sql_rows_end(&rows);
}
