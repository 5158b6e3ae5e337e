#include "bench/results/chart.h"

#include <math.h>

#include "base/text.h"

#define WIDTH 860.0
#define HEIGHT 420.0
#define TOP 44.0
#define BOTTOM 50.0
#define LEFT 72.0
#define RIGHT 24.0
#define LETTER_WIDTH 6.8
#define ROW_HEIGHT 22.0
#define MAX_NAME_LENGTH 44
#define MAX_TICKS 8

/* The Okabe-Ito palette, which is safe for colour-blind readers. */
static const char *const colours[] = {"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                                      "#e69f00", "#56b4e9", "#000000"};

struct axis {
    double low, high; /* as logarithms, if it is logarithmic */
    double from_px, until_px;
    bool logarithmic;
};

struct curve *chart_add_curve(struct chart *chart, const char *name, size_t colour, bool dotted)
{
    VEC_PUSH(&chart->curves, (struct curve){name, colour, dotted});
    return VEC_LAST(&chart->curves);
}

static const char *colour_of(size_t number)
{
    return colours[number % COUNT_OF(colours)];
}

static void print_text(FILE *out, double x, double y, const char *attributes, const char *text,
                       size_t max_letters)
{
    char *printable = text_printable(text);
    text_truncate(printable, max_letters, max_letters / 3);
    fprintf(out, "<text x='%.1f' y='%.1f' %s>", x, y, attributes);
    for (const char *c = printable; *c; c++)
        fprintf(out, strchr("<>&", *c) ? "&#%d;" : "%c", *c);
    fputs("</text>\n", out);
    free(printable);
}

static void print_line(FILE *out, struct point from, struct point to, const char *colour)
{
    fprintf(out, "<path d='M%.1f %.1fL%.1f %.1f' stroke='%s'/>\n", from.x, from.y, to.x, to.y,
            colour);
}

static void print_head(FILE *out, const struct chart *chart, double height)
{
    fprintf(out,
            "<svg xmlns='http://www.w3.org/2000/svg' width='%g' height='%g' viewBox='0 0 %g %g' "
            "font-family='sans-serif' font-size='12'>\n"
            "<rect width='100%%' height='100%%' fill='white'/>\n",
            WIDTH, height, WIDTH, height);
    print_text(out, 16, 24, "font-size='15' font-weight='bold'", chart->title, 90);
}

static double scaled(const struct axis *axis, double value)
{
    return axis->logarithmic ? log10(value) : value;
}

static void axis_include(struct axis *axis, double value)
{
    if (isfinite(scaled(axis, value))) {
        axis->low = fmin(axis->low, scaled(axis, value));
        axis->high = fmax(axis->high, scaled(axis, value));
    }
}

static void axis_pad(struct axis *axis, double share)
{
    if (isnan(axis->low))
        axis->low = axis->high = 0;
    double pad = axis->high > axis->low ? share * (axis->high - axis->low) : 1;
    axis->low -= axis->low != 0 || axis->logarithmic ? pad : 0;
    axis->high += pad;
}

static double place(const struct axis *axis, double value)
{
    return axis->from_px + (scaled(axis, value) - axis->low) / (axis->high - axis->low) *
                               (axis->until_px - axis->from_px);
}

/* 1, 2, 5, 10, 20 and so on, for the numbers from 0. */
static double round_number(int number)
{
    return (double[]){1, 2, 5}[(number % 3 + 3) % 3] * pow(10, floor(number / 3.0));
}

/* Returns how many there are. */
static size_t find_ticks(const struct axis *axis, double ticks[2 * MAX_TICKS])
{
    size_t count = 0;
    double range = axis->high - axis->low;
    if (!isfinite(range))
        return 0;
    int number = (int)floor(3 * (axis->logarithmic ? axis->low : log10(range / MAX_TICKS)));
    while (!axis->logarithmic && round_number(number) < range / MAX_TICKS)
        number++;
    for (int i = 0; i < 2 * MAX_TICKS; i++) {
        double step = round_number(number);
        double tick =
            axis->logarithmic ? round_number(number + i) : (ceil(axis->low / step) + i) * step;
        if (scaled(axis, tick) >= axis->low && scaled(axis, tick) <= axis->high)
            ticks[count++] = tick + 0.0; /* never -0 */
    }
    return count;
}

static void print_grid(FILE *out, const struct axis *axis, const struct axis *across, bool is_x)
{
    double ticks[2 * MAX_TICKS];
    size_t count = find_ticks(axis, ticks);
    for (size_t i = 0; i < count; i++) {
        double at = place(axis, ticks[i]);
        char label[32];
        snprintf(label, sizeof label, "%g", ticks[i]);
        if (is_x) {
            print_line(out, (struct point){at, across->from_px},
                       (struct point){at, across->until_px}, "#ddd");
            print_text(out, at, across->from_px + 16, "text-anchor='middle'", label, sizeof label);
        } else {
            print_line(out, (struct point){across->from_px, at},
                       (struct point){across->until_px, at}, "#ddd");
            print_text(out, across->from_px - 6, at + 4, "text-anchor='end'", label, sizeof label);
        }
    }
}

static void print_x_axis(FILE *out, const struct chart *chart, const struct axis *x,
                         const struct axis *y)
{
    print_grid(out, x, y, true);
    print_text(out, (x->from_px + x->until_px) / 2, y->from_px + 38, "text-anchor='middle'",
               chart->x_name, 100);
}

static void print_curve(FILE *out, const struct curve *curve, const struct axis *x,
                        const struct axis *y)
{
    const size_t many_points = 40;
    double thickness = !curve->dotted ? 1.3 : curve->points.count > many_points ? 3.5 : 8;
    fprintf(out,
            "<path fill='none' stroke='%s' stroke-width='%g' stroke-linecap='round' "
            "stroke-linejoin='round' d='",
            colour_of(curve->colour), thickness);
    bool joined = false;
    VEC_EACH (point, &curve->points) {
        struct point at = {place(x, point->x), place(y, point->y)};
        bool known = isfinite(at.x + at.y);
        if (known)
            fprintf(out, "%c%.1f %.1f%s", joined ? 'L' : 'M', at.x, at.y,
                    curve->dotted ? "h0" : "");
        joined = known && !curve->dotted;
    }
    fputs("'/>\n", out);
}

static void print_band(FILE *out, const struct band *band, const struct axis *x,
                       const struct axis *y)
{
    double from = place(x, band->from), until = place(x, band->until);
    fprintf(out, "<rect x='%.1f' y='%.1f' width='%.1f' height='%.1f' fill='#fdf0d5'/>\n", from,
            y->until_px, until - from, y->from_px - y->until_px);
    if (until - from >= 9)
        print_text(out, 4 - y->from_px, (from + until) / 2 + 3,
                   "transform='rotate(-90)' font-size='10' fill='#555'", band->name,
                   MAX_NAME_LENGTH);
}

static size_t wider(size_t letters, const char *name)
{
    size_t own = name ? text_width(name) : 0;
    return CLAMP(own, letters, MAX_NAME_LENGTH);
}

static void print_curves(FILE *out, const struct chart *chart)
{
    size_t letters = 0;
    struct axis x = {NAN, NAN, LEFT, 0, chart->log_x};
    struct axis y = {NAN, NAN, HEIGHT - BOTTOM, TOP, chart->log_y};
    axis_include(&y, 0);
    VEC_EACH (curve, &chart->curves) {
        letters = wider(letters, curve->name);
        VEC_EACH (point, &curve->points) {
            axis_include(&x, point->x);
            axis_include(&y, point->y);
        }
    }
    x.until_px = WIDTH - RIGHT - (letters ? 24 + LETTER_WIDTH * (double)letters : 0);
    axis_pad(&x, 0.02);
    axis_pad(&y, 0.05);
    print_head(out, chart, HEIGHT);
    VEC_EACH (band, &chart->bands)
        print_band(out, band, &x, &y);
    print_x_axis(out, chart, &x, &y);
    print_grid(out, &y, &x, false);
    print_text(out, -(y.from_px + y.until_px) / 2, 22,
               "transform='rotate(-90)' text-anchor='middle'", chart->y_name, 60);
    double legend_y = TOP + 8;
    VEC_EACH (curve, &chart->curves) {
        print_curve(out, curve, &x, &y);
        if (!curve->name)
            continue;
        fprintf(out,
                "<path d='M%.1f %.1fh%d' stroke='%s' stroke-width='%d' stroke-linecap='round'/>\n",
                x.until_px + (curve->dotted ? 18 : 12), legend_y, curve->dotted ? 0 : 12,
                colour_of(curve->colour), curve->dotted ? 8 : 2);
        print_text(out, x.until_px + 30, legend_y + 4, "", curve->name, MAX_NAME_LENGTH);
        legend_y += 18;
    }
}

static void print_bars(FILE *out, const struct chart *chart)
{
    size_t letters = 0, text_letters = 0;
    struct axis x = {0, 0}, y = {.from_px = TOP + ROW_HEIGHT * (double)chart->bars.count, TOP};
    VEC_EACH (bar, &chart->bars) {
        letters = wider(letters, bar->name);
        text_letters = wider(text_letters, bar->text);
        axis_include(&x, bar->value);
        axis_include(&x, fmin(bar->high, 2 * bar->value));
    }
    x.from_px = RIGHT + LETTER_WIDTH * (double)letters;
    x.until_px = WIDTH - RIGHT - LETTER_WIDTH * (double)text_letters;
    axis_pad(&x, 0.02);
    print_head(out, chart, y.from_px + BOTTOM);
    print_x_axis(out, chart, &x, &y);
    double middle = TOP + ROW_HEIGHT / 2, zero = place(&x, 0);
    VEC_EACH (bar, &chart->bars) {
        double end = place(&x, bar->value), low = place(&x, bar->low), high = place(&x, bar->high);
        print_text(out, x.from_px - 8, middle + 4, "text-anchor='end'", bar->name, MAX_NAME_LENGTH);
        print_text(out, x.until_px + 8, middle + 4, "", bar->text, MAX_NAME_LENGTH);
        if (isfinite(end))
            fprintf(out, "<path d='M%.1f %.1fH%.1f' stroke='%s' stroke-width='%g'/>\n", zero,
                    middle, end, colour_of(bar->colour), ROW_HEIGHT * 0.7);
        if (isfinite(low + high))
            print_line(out, (struct point){fmax(low, x.from_px), middle},
                       (struct point){fmin(high, x.until_px), middle}, "black");
        middle += ROW_HEIGHT;
    }
}

void chart_print(const struct chart *chart, FILE *out)
{
    (chart->bars.count ? print_bars : print_curves)(out, chart);
    fputs("</svg>\n", out);
}

void chart_free(struct chart *chart)
{
    VEC_EACH (curve, &chart->curves)
        VEC_FREE(&curve->points);
    VEC_FREE(&chart->curves);
    VEC_FREE(&chart->bands);
    VEC_FREE(&chart->bars);
}
