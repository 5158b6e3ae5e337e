#include "import/text/csv_table.h"

#include <inttypes.h>

#include "import/text/number.h"

struct search {
    struct csv_table *table;
    const char *missing; /* the first missing column of the row that matched best */
    size_t max_matches;
};

/* The index of the alias that the text matches, or COLUMN_ABSENT. */
static size_t alias_of(const char *text, const char *names)
{
    for (size_t alias = 0; *names; alias++) {
        char name[64];
        size_t length = strcspn(names, "|");
        snprintf(name, sizeof name, "%.*s", (int)length, names);
        if (csv_names_match(text, name))
            return alias;
        names += length + (names[length] != '\0');
    }
    return COLUMN_ABSENT;
}

static bool is_header(struct csv *csv, void *context)
{
    struct search *search = context;
    const char *missing = NULL;
    size_t matches = 0;
    for (size_t i = 0; i < search->table->column_count; i++) {
        struct csv_column *column = &search->table->columns[i];
        column->position = column->alias = COLUMN_ABSENT;
        for (size_t position = 0; position < csv->starts.count; position++) {
            size_t alias = alias_of(csv_cell(csv, position), column->name);
            if (alias < column->alias) {
                column->position = position;
                column->alias = alias;
            }
        }
        matches += column->position != COLUMN_ABSENT;
        if (column->position == COLUMN_ABSENT && !column->optional && !missing)
            missing = column->name;
    }
    if (matches > search->max_matches) {
        search->max_matches = matches;
        search->missing = missing;
    }
    return !missing;
}

bool csv_table_open(struct csv_table *table, struct stream *stream, struct csv_column *columns,
                    size_t column_count, struct error *error)
{
    *table = (struct csv_table){{stream, .verbatim = true}, columns, column_count, .error = error};
    struct search search = {table, columns[0].name, 0};
    bool found = csv_find(&table->csv, is_header, &search);
    table->header_cells = table->csv.starts.count;
    return found ||
           error_set(error, "%s has no header with a column '%.*s'; see `ergtrace import --help`",
                     stream->path, (int)strcspn(search.missing, "|"), search.missing);
}

static bool is_data(const struct csv_table *table)
{
    size_t in_use = csv_cells_in_use(&table->csv);
    bool comment = csv_cell(&table->csv, 0)[0] == '#' && in_use < table->header_cells;
    return in_use && !comment &&
           alias_of(csv_table_text(table, 0), table->columns[0].name) == COLUMN_ABSENT;
}

static size_t cells_needed(const struct csv_table *table)
{
    size_t needed = 0;
    for (size_t i = 0; i < table->column_count; i++)
        if (!table->columns[i].optional)
            needed = MAX(needed, table->columns[i].position + 1);
    return needed;
}

static void join_surplus(struct csv_table *table)
{
    size_t in_use = csv_cells_in_use(&table->csv);
    for (size_t i = 0; in_use > table->header_cells && i < table->column_count; i++)
        if (table->columns[i].unquoted)
            csv_join(&table->csv, table->columns[i].position, in_use - table->header_cells);
}

bool csv_table_next(struct csv_table *table)
{
    struct csv *csv = &table->csv;
    while (!error_is_set(table->error) && csv_read_row(csv)) {
        if (!is_data(table))
            continue;
        if (!csv_check_row_end(csv, table->error))
            return false;
        join_surplus(table);
        bool too_few = csv->starts.count < cells_needed(table);
        table->cut_off = csv->unfinished_line && (csv->starts.count < table->header_cells ||
                                                  csv->open_quote || csv->stream->truncated);
        if (table->cut_off)
            return false;
        if (too_few || csv_cells_in_use(csv) > table->header_cells)
            return error_set(table->error,
                             "%s:%" PRIu64 ": %zu cells under a header of %zu; text that "
                             "holds a '%c' needs double quotes around it",
                             csv->stream->path, csv->line, csv->starts.count, table->header_cells,
                             csv->separator);
        return true;
    }
    return false;
}

void csv_table_close(struct csv_table *table)
{
    csv_free(&table->csv);
}

const char *csv_table_text(const struct csv_table *table, size_t column)
{
    return csv_cell(&table->csv, table->columns[column].position);
}

bool csv_table_reject(struct csv_table *table, size_t column, const char *problem)
{
    const char *name = table->columns[column].name;
    for (size_t i = 0; i < table->columns[column].alias && strchr(name, '|'); i++)
        name = strchr(name, '|') + 1;
    return error_set(table->error, "%s:%" PRIu64 ": %.*s is '%.60s', which %s",
                     table->csv.stream->path, table->csv.line, (int)strcspn(name, "|"), name,
                     csv_table_text(table, column), problem);
}

bool csv_table_integer(struct csv_table *table, size_t column, int64_t *value)
{
    const char *problem = number_parse(csv_table_text(table, column), NUMBER_EXACT, value);
    return !problem || csv_table_reject(table, column, problem);
}

bool csv_table_rounded(struct csv_table *table, size_t column, int64_t *value)
{
    const char *problem = number_parse(csv_table_text(table, column), NUMBER_ROUNDED, value);
    return !problem || csv_table_reject(table, column, problem);
}

bool csv_table_count(struct csv_table *table, size_t column, int64_t *value)
{
    *value = 0;
    return csv_means_missing(csv_table_text(table, column)) ||
           (csv_table_integer(table, column, value) &&
            (*value >= 0 || csv_table_reject(table, column, "is negative")));
}
