/* Draws a listing as a table that fits the screen's width. */
#pragma once

#include "top/draw/line.h"
#include "top/view.h"

struct table_part {
    size_t first, count;
    size_t cursor;      /* SIZE_MAX for a table without one */
    bool sums_the_rest; /* in a last row */
};

/* Prints the headings and those rows. */
void rows_print(struct screen *screen, const struct snapshot *snapshot, const struct top_view *view,
                const struct listing *listing, struct table_part part);
