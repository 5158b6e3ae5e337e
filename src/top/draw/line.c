#include "top/draw/line.h"

#include <limits.h>
#include <locale.h>
#include <stdarg.h>
#include <wchar.h>

#include "base/text.h"

#define MAX_TEXT_BYTES 4096 /* more than any line shows */

/* Chinese characters and emoji take two cells, and combining marks none. */
static int cells_of_character(const char *text, size_t bytes)
{
    static locale_t utf8;
    if (bytes == 1)
        return 1;
    if (!utf8 && !(utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0)))
        return 1;
    locale_t previous = uselocale(utf8);
    wchar_t character;
    int cells = mbrtowc(&character, text, bytes, &(mbstate_t){0}) == bytes ? wcwidth(character) : 1;
    uselocale(previous);
    return cells < 0 ? 1 : cells;
}

/* Outside a UTF-8 locale, a terminal may read a byte of a character as a control code. */
static char *escape(const struct screen *screen, const char *text)
{
    char *printable = text_printable(text), *out = printable;
    if (screen->has_blocks || screen->plain)
        return printable;
    for (const char *at = printable; *at;) {
        size_t bytes = utf8_character_bytes(at);
        *out++ = (char)(bytes > 1 ? '?' : *at);
        at += bytes;
    }
    *out = '\0';
    return printable;
}

/* Cuts escaped text to at most `room` cells, and returns how many it then takes. */
static int cut_to_cells(char *text, int room)
{
    int used = 0;
    while (*text) {
        size_t bytes = utf8_character_bytes(text);
        int cells = cells_of_character(text, bytes);
        if (cells > room - used)
            break;
        used += cells;
        text += bytes;
    }
    *text = '\0';
    return used;
}

int cells_of(const struct screen *screen, const char *text)
{
    char *escaped = escape(screen, text);
    int cells = cut_to_cells(escaped, INT_MAX);
    free(escaped);
    return cells;
}

struct line line_begin(struct screen *screen)
{
    return (struct line){screen};
}

void line_end(struct line *line)
{
    if (line->screen->lines < line->screen->height)
        screen_end_line(line->screen);
}

static void put(struct line *line, const char *style, const char *text, int room)
{
    room = MIN(room, line_room(line));
    if (room <= 0)
        return;
    if (style)
        screen_set_style(line->screen, style);
    char *escaped = escape(line->screen, text);
    int cells = cut_to_cells(escaped, room);
    /* A log gets no spaces at the end of a line, so they wait for the text that follows them. */
    if (cells > 0)
        fprintf(line->screen->out, "%*s%s", line->owed, "", escaped);
    line->owed = cells > 0 ? 0 : line->owed;
    line->used += cells;
    free(escaped);
}

void line_print(struct line *line, const char *style, const char *format, ...)
{
    char text[MAX_TEXT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    put(line, style, text, INT_MAX);
}

void line_move_to(struct line *line, int column)
{
    int spaces = CLAMP(column - line->used, 0, line_room(line));
    if (line->screen->plain)
        line->owed += spaces;
    else
        fprintf(line->screen->out, "%*s", spaces, "");
    line->used += spaces;
}

void line_print_cell(struct line *line, const char *style, const char *text, int width, bool right)
{
    int end = line->used + width;
    put(line, style, "", 1);
    if (right)
        line_move_to(line, end - cells_of(line->screen, text));
    put(line, NULL, text, end - line->used);
    line_move_to(line, end);
}

void print_line(struct screen *screen, const char *style, const char *text)
{
    struct line line = line_begin(screen);
    put(&line, style, text, INT_MAX);
    line_end(&line);
}

void wrap_text(string_vec *lines, const char *lead, const char *text, int width)
{
    char *printable = text_printable(text);
    int indent = (int)strlen(lead), room = MAX(width - indent, 2);
    for (const char *rest = printable; *rest; rest += strspn(rest, " ")) {
        char *part = copy_string(rest);
        cut_to_cells(part, room);
        char *space = strrchr(part, ' ');
        if (space && space > part && rest[strlen(part)] && rest[strlen(part)] != ' ')
            *space = '\0';
        VEC_PUSH(lines, new_string("%-*s%s", indent, rest == printable ? lead : "", part));
        rest += strlen(part);
        free(part);
    }
    free(printable);
}
