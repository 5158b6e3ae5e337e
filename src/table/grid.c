#include "table/grid.h"

#include <math.h>
#include <stdarg.h>

#include "base/text.h"

#define LINE_WIDTH 100
#define GUTTER 2

void grid_cell(struct grid *grid, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    VEC_PUSH(&grid->cells, text_printable(text));
}

void grid_number(struct grid *grid, double value, int decimals, const char *unit)
{
    if (isfinite(value))
        grid_cell(grid, "%.*f%s", decimals, value, unit);
    else
        grid_cell(grid, "%s", "");
}

void grid_cells(struct grid *grid, ...)
{
    va_list cells;
    va_start(cells, grid);
    for (const char *cell; (cell = va_arg(cells, const char *));)
        grid_cell(grid, "%s", cell);
    va_end(cells);
}

static size_t column_width(const struct grid *grid, size_t column, size_t columns)
{
    size_t width = 0;
    for (size_t i = column + columns; i < grid->cells.count; i += columns)
        width = MAX(width, text_width(grid->cells.items[i]));
    return width || column == 0 ? MAX(width, text_width(grid->cells.items[column])) : 0;
}

void grid_print(struct grid *grid, FILE *out)
{
    size_t columns = strlen(grid->alignments), *widths = new_array(columns, sizeof *widths);
    for (size_t column = 0; column < columns; column++)
        widths[column] = column_width(grid, column, columns);
    for (size_t first = 0; first < grid->cells.count; first += columns) {
        size_t owed = 0; /* spaces, which are not printed at the end of a line */
        for (size_t column = 0; column < columns; column++) {
            const char *cell = grid->cells.items[first + column];
            if (widths[column] == 0)
                continue;
            size_t slack = widths[column] - text_width(cell);
            bool right = grid->alignments[column] == 'r';
            owed += right ? slack : 0;
            if (*cell) {
                fprintf(out, "%*s%s", (int)owed, "", cell);
                owed = 0;
            }
            owed += (right ? 0 : slack) + GUTTER;
        }
        fputc('\n', out);
    }
    free(widths);
    string_vec_free(&grid->cells);
}

void print_wrapped(FILE *out, const char *lead, const char *text)
{
    char *printable = text_printable(text), *rest = NULL;
    size_t indent = strlen(lead), used = 0;
    fputs(lead, out);
    for (char *word = strtok_r(printable, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
        if (used && indent + used + 1 + text_width(word) > LINE_WIDTH) {
            fprintf(out, "\n%*s", (int)indent, "");
            used = 0;
        }
        fprintf(out, "%s%s", used ? " " : "", word);
        used += (used > 0) + text_width(word);
    }
    fputc('\n', out);
    free(printable);
}
