/* Plots, as SVG. */
#pragma once

#include <stdio.h>

#include "base/vec.h"

struct point {
    double x, y;
};

struct curve {
    const char *name; /* NULL keeps it out of the legend */
    size_t colour;
    bool dotted; /* drawn as points, without a line */
    VEC(struct point) points;
};

/* A stretch of the x axis that is shaded. */
struct band {
    double from, until;
    const char *name;
};

struct bar {
    const char *name;
    double value, low, high;
    char text[64];
    size_t colour;
};

/* It has curves or bars. Text is borrowed, and unknown numbers are left out. */
struct chart {
    const char *title, *x_name, *y_name;
    bool log_x, log_y;
    VEC(struct curve) curves;
    VEC(struct band) bands;
    VEC(struct bar) bars;
};

/* The pointer is valid until the next curve is added. */
struct curve *chart_add_curve(struct chart *chart, const char *name, size_t colour, bool dotted);
void chart_print(const struct chart *chart, FILE *out);
void chart_free(struct chart *chart);
