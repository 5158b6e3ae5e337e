#include "table/table.h"

#include "base/text.h"

json_t *table_to_json(const struct table *table)
{
    json_t *rows = json_array();
    for (size_t i = 0; i < table->row_count; i++)
        json_array_append_new(rows,
                              fields_to_json(table->columns, table_row(table, i), json_object()));
    return rows;
}

const struct field *table_column(const struct field *columns, const char *name)
{
    while (!text_equal(columns->name, name))
        columns++;
    return columns;
}
