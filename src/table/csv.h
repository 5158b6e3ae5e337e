/* Tables as CSV. */
#pragma once

#include <stdio.h>

#include "table/table.h"

/* RFC 4180, in UTF-8. An unknown number is an empty cell. */
void csv_print_table(FILE *out, const struct table *table);
void csv_print_text(FILE *out, const char *text);
