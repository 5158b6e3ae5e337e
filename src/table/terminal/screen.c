#include "table/terminal/screen.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"

static bool locale_is_utf8(void)
{
    static const char *const names[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *locale = getenv(names[i]);
        if (locale && *locale)
            return strcasestr(locale, "utf-8") || strcasestr(locale, "utf8");
    }
    return false;
}

struct screen screen_of(FILE *out)
{
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    const char *no_colour = getenv("NO_COLOR");
    /* The last column stays empty, since terminals differ on wrapping there. */
    return (struct screen){out, (size.ws_col ? size.ws_col : 80) - 1,
                           size.ws_row ? size.ws_row : 24, .colours = !no_colour || !*no_colour,
                           .has_blocks = locale_is_utf8()};
}

bool screen_can_draw(void)
{
    const char *terminal = getenv("TERM");
    /* A job in the background must not draw over the shell. */
    pid_t foreground = tcgetpgrp(STDOUT_FILENO);
    return isatty(STDOUT_FILENO) && !(terminal && text_equal(terminal, "dumb")) &&
           (foreground <= 0 || foreground == getpgrp());
}

void screen_set_style(const struct screen *screen, const char *code)
{
    if (screen->colours && !screen->plain)
        fprintf(screen->out, "\033[%sm", code);
}

void screen_print_cut(const struct screen *screen, char *text, int width)
{
    char *printable = text_printable(text);
    text_truncate(printable, (size_t)MAX(width, 3), 0);
    if (width >= 3)
        fputs(printable, screen->out);
    free(printable);
    free(text);
}

void screen_end_line(struct screen *screen)
{
    screen_set_style(screen, "0");
    fputs(screen->plain ? "\n" : "\033[K\n", screen->out);
    screen->lines++;
}
