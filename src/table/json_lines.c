#include "table/json_lines.h"

#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"

#define MAX_TEXT_BYTES 254
#define MAX_REAL 1e18 /* LDMS parses the whole part into a long */
#define MAX_DECIMALS 15

static size_t text_bytes_of(const struct field *column)
{
    if (column->type == FIELD_STRING)
        return JSON_LINES_TEXT_BYTES;
    size_t bytes = column->type == FIELD_CHARS ? column->size - 1 : 0;
    for (size_t i = 0; column->type == FIELD_ENUM && column->labels[i]; i++)
        bytes = MAX(bytes, strlen(column->labels[i]));
    return MIN(bytes, MAX_TEXT_BYTES);
}

/* Prints whole characters, up to `limit` bytes, and returns how many bytes that was. Escapes count
 * in full, because LDMS stores them undecoded. */
static size_t print_escaped(FILE *out, const char *text, size_t limit)
{
    char *printable = text_printable(text);
    size_t written = 0;
    for (const char *c = printable; *c;) {
        size_t size = utf8_character_bytes(c), escape = *c == '"' || *c == '\\';
        if (written + escape + size > limit)
            break;
        fprintf(out, "%s%.*s", escape ? "\\" : "", (int)size, c);
        written += escape + size;
        c += size;
    }
    free(printable);
    return written;
}

static void print_real(FILE *out, const char *name, double value)
{
    bool known = fabs(value) < MAX_REAL;
    value = known ? value : -1;
    int whole_digits = value == 0 ? 1 : (int)floor(log10(fabs(value))) + 1;
    char text[64];
    int length = snprintf(text, sizeof text, "%.*f",
                          CLAMP(REPORT_DIGITS - whole_digits, 3, MAX_DECIMALS), value);
    while (text[length - 1] == '0' && text[length - 2] != '.')
        length--;
    fprintf(out, "%.*s,\"%s_known\":%s", length, text, name, known ? "true" : "false");
}

static void print_member(FILE *out, const struct field *column, const void *row)
{
    fprintf(out, ",\"%s\":", column->name);
    if (column->type == FIELD_REAL) {
        print_real(out, column->name, field_number(column, row));
    } else if (column->type == FIELD_INTEGER) {
        fprintf(out, "%" PRId64, *(const int64_t *)((const char *)row + column->offset));
    } else if (column->type == FIELD_FLAG) {
        fputs(field_number(column, row) != 0 ? "true" : "false", out);
    } else {
        size_t bytes = text_bytes_of(column);
        fputc('"', out);
        size_t written = print_escaped(out, field_text(column, row), bytes);
        fprintf(out, "%*s\"", (int)(bytes - written), "");
    }
}

void json_lines_print_row(FILE *out, struct json_lines_head head, const struct field *columns,
                          const void *row)
{
    fprintf(out, "{\"schema\":\"%s\",\"timestamp\":%.3f,\"host\":\"", head.schema,
            ns_to_s(head.wall_ns));
    print_escaped(out, head.host, MAX_TEXT_BYTES);
    fputc('"', out);
    for (const struct field *column = columns; column->name; column++)
        print_member(out, column, row);
    fputs("}\n", out);
}
