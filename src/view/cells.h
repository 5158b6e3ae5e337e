/* The cells that the tables have in common. */
#pragma once

#include "base/units.h"
#include "report/profile.h"
#include "table/grid.h"

/* Cut in its middle, to at most `width` characters. */
void add_text(struct grid *grid, const char *text, size_t width);
void add_count(struct grid *grid, double count);
/* Three cells: calls, time and energy. */
void add_amounts(struct grid *grid, const struct tally *tally);
/* Of the run's energy. */
void add_share(struct grid *grid, const struct profile *profile, double joules);
/* The wider side of an interval, in the unit in which `joules` is shown. */
struct formatted margin_of(double joules, double low_j, double high_j);
