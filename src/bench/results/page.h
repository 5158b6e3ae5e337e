/* Text for people, in the terminal or as Markdown. */
#pragma once

#include "base/units.h"
#include "bench/measure/figure.h"
#include "table/grid.h"

struct page {
    FILE *out;
    bool markdown;
};

void page_heading(const struct page *page, int level, const char *text);
/* An item of a list, with a lead such as "note: ". */
void page_item(const struct page *page, const char *lead, const char *text);
/* Prints and frees it. */
void page_grid(const struct page *page, struct grid *grid);
/* Only Markdown shows it. */
void page_image(const struct page *page, const char *title, const char *file);

/* In the way that suits the unit; one that is empty means a share. NaN gives "". */
struct formatted format_quantity(double value, const char *unit);
/* "+- 1.2%" */
struct formatted format_relative_margin(struct figure figure);
