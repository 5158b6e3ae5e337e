/* `report --by api`, whose tables are not the profile's. */
#pragma once

#include <stdio.h>

#include "report/api_tables.h"

/* With the headline and the notes. */
void api_print_text(FILE *out, const struct api_tables *tables, const struct profile *profile,
                    size_t max_rows);
/* All the tables as one, told apart by a column. */
void api_print_csv(FILE *out, const struct api_tables *tables);
void api_print_json(FILE *out, const struct api_tables *tables, const struct profile *profile);
