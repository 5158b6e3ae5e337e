#include "table/csv.h"

#include <unistd.h>

#include "base/text.h"

void csv_print_text(FILE *out, const char *text)
{
    char *safe = isatty(fileno(out)) ? text_printable(text) : text_valid_utf8(text);
    /* A spreadsheet would run these as formulas, quoted or not. */
    bool formula = *safe && strchr("=+-@\t\r", *safe);
    bool quoted = strpbrk(safe, ",;\"\r\n\t");
    fputs(quoted ? "\"" : "", out);
    fputs(formula ? "'" : "", out);
    for (const char *c = safe; *c; c++) {
        if (*c == '"')
            fputc('"', out);
        fputc(*c, out);
    }
    fputs(quoted ? "\"" : "", out);
    free(safe);
}

static void print_value(FILE *out, const json_t *value)
{
    if (json_is_string(value))
        csv_print_text(out, json_string_value(value));
    else if (json_is_integer(value))
        fprintf(out, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else if (json_is_real(value))
        fprintf(out, "%.9g", json_real_value(value));
    else if (json_is_boolean(value))
        fputs(json_is_true(value) ? "true" : "false", out);
}

void csv_print_table(FILE *out, const struct table *table)
{
    for (const struct field *column = table->columns; column->name; column++)
        fprintf(out, "%s%c", column->name, column[1].name ? ',' : '\n');
    json_t *rows = table_to_json(table);
    for (size_t i = 0; i < json_array_size(rows); i++)
        for (const struct field *column = table->columns; column->name; column++) {
            print_value(out, json_object_get(json_array_get(rows, i), column->name));
            fputc(column[1].name ? ',' : '\n', out);
        }
    json_decref(rows);
}
