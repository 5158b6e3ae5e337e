/* A bar graph of power over time, which is printed line by line. */
#pragma once

#include "table/terminal/screen.h"

#define GRAPH_AXIS_WIDTH 9

struct power_graph {
    double *watts;                 /* a bar for each, the oldest first. NaN leaves a gap */
    int width, height;             /* in characters, without the axis */
    const char *style;             /* of the bars */
    int faint_before, faint_after; /* so many bars at each end are drawn faint */
};

/* In both, `level` 0 is the lowest line. The scale ends at a round number above the highest bar. */
void power_graph_print_axis(const struct screen *screen, const struct power_graph *graph,
                            int level);
void power_graph_print_bars(const struct screen *screen, const struct power_graph *graph,
                            int level);
/* The character that is filled to so many eighths, which are clamped to 0 to 8. */
const char *power_graph_bar(const struct screen *screen, double eighths);
