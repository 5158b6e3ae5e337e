#include "table/table.h"

json_t *table_to_json(const struct table *table)
{
    json_t *rows = json_array();
    for (size_t i = 0; i < table->row_count; i++)
        json_array_append_new(rows, fields_to_json(table->columns,
                                                   (const char *)table->rows + i * table->row_size,
                                                   json_object()));
    return rows;
}
