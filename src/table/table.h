/* Rows of one struct, with the fields that make up their columns. */
#pragma once

#include "base/fields.h"

struct table {
    const char *name;
    const struct field *columns;
    const void *rows;
    size_t row_count, row_size;
};

/* An array with an object for each row. */
json_t *table_to_json(const struct table *table);
