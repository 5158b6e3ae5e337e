/* A bar graph of power over time, which is printed line by line. */
#pragma once

#include "table/terminal/screen.h"

#define GRAPH_AXIS_WIDTH 9

struct power_graph {
    double *watts;     /* a bar for each, the oldest first. NaN leaves a gap */
    int width, height; /* in characters, without the axis */
    const char *style; /* of the bars */
    int dim_bars;      /* so many of the first are drawn faint */
};

/* In both, `level` 0 is the lowest line. The scale ends at a round number above the highest bar. */
void power_graph_print_axis(const struct screen *screen, const struct power_graph *graph,
                            int level);
void power_graph_print_bars(const struct screen *screen, const struct power_graph *graph,
                            int level);
