/* Writes one line of a frame. All text is escaped, and cut at the edge of the screen, so a name can
 * neither control the terminal nor wrap. Widths are in the terminal's cells. */
#pragma once

#include "base/vec.h"
#include "table/terminal/screen.h"

/* SGR codes. */
#define STYLE_PLAIN "0"
#define STYLE_BOLD "0;1"
#define STYLE_FAINT "0;2"
#define STYLE_SELECTED "0;7"
#define STYLE_GOOD "0;1;32"
#define STYLE_WARNING "0;33"
#define STYLE_BAD "0;1;31"
#define STYLE_ACCENT "0;1;36"
#define STYLE_POWER "0;32"

struct line {
    struct screen *screen;
    int used, owed; /* cells; the second are spaces that are not printed yet */
};

/* A line below the bottom of the screen prints nothing. */
struct line line_begin(struct screen *screen);
void line_end(struct line *line);

/* A NULL style keeps the current one. */
PRINTF_LIKE(3) void line_print(struct line *line, const char *style, const char *format, ...);
/* Takes exactly `width` cells, unless the line ends first. */
void line_print_cell(struct line *line, const char *style, const char *text, int width, bool right);
/* Pads with spaces up to a column. */
void line_move_to(struct line *line, int column);
/* A whole line. */
void print_line(struct screen *screen, const char *style, const char *text);

static inline int line_room(const struct line *line)
{
    return line->screen->lines < line->screen->height ? MAX(line->screen->width - line->used, 0)
                                                      : 0;
}

/* The cells that a text takes on this screen, once it is escaped. */
int cells_of(const struct screen *screen, const char *text);
/* Adds the text to `lines`, after `lead`, wrapped at spaces with a hanging indent. */
void wrap_text(string_vec *lines, const char *lead, const char *text, int width);
