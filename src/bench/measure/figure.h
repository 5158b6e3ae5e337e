/* A measured quantity, and how well it is known. */
#pragma once

#include "base/stats/t_test.h"

struct figure {
    double value;
    double low, high; /* a 95% interval; NaN without one */
    double sd;        /* between the repeats */
    double repeats;
};

/* The mean of repeats, with Student's interval. */
struct figure figure_of_spread(const struct spread *spread);
struct figure figure_within(double value, double margin);
/* Half the interval. */
double figure_margin(struct figure figure);
/* Of two positive figures that were measured apart. */
struct figure figure_ratio(struct figure above, struct figure below);

/* Like spread_add(), but it passes over what is unknown. */
void spread_add_known(struct spread *spread, double value);
