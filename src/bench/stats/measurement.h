/* A measured value with its confidence interval. */
#pragma once

#include "base/stats/t_test.h"

struct measurement {
    double value;
    double low, high; /* a 95% interval; NaN without one */
    double sd;        /* between the repeats */
    double repeats;
};

/* The mean of repeats, with Student's interval. */
struct measurement measurement_of_stats(const struct running_stats *stats);
struct measurement measurement_within(double value, double margin);
/* Half the interval. */
double measurement_margin(struct measurement measured);
/* The ratio of two positive, independent measurements. */
struct measurement measurement_ratio(struct measurement above, struct measurement below);

/* Like running_stats_add(), but skips values that are not finite. */
void running_stats_add_known(struct running_stats *stats, double value);
