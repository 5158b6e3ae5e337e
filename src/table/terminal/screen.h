/* The lines of a frame that is redrawn in place, for `monitor` and `top`. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#define CLEAR_BELOW "\033[J"

struct screen {
    FILE *out;
    int width, height, lines;
    bool colours, has_blocks;
    bool plain; /* it is no terminal, so it gets no escape sequence */
};

/* Sized for the terminal on stdout. */
struct screen screen_of(FILE *out);
/* Whether stdout is a terminal that this process may draw on. */
bool screen_can_draw(void);

/* Sends an SGR code such as "1" or "32", unless NO_COLOR is set. */
void screen_set_style(const struct screen *screen, const char *code);
/* Prints as much of the text as fits in `width`, escaped, and frees it. */
void screen_print_cut(const struct screen *screen, char *text, int width);
void screen_end_line(struct screen *screen);
