/* Whether two sets of runs differ by more than runs of the same code do. */
#pragma once

#include <stddef.h>

/* Of one quantity over one side's runs. */
struct spread {
    size_t count;
    double mean;
    double squares; /* of the runs' distances from the mean */
};

void spread_add(struct spread *spread, double value);
/* The distance from 0 that Student's t passes with this chance, on either side. With no degrees of
 * freedom given, that of the normal distribution. */
double critical_value(double chance, size_t degrees_of_freedom);
/* How far apart the means lie with this chance if nothing changed. It needs three runs in all. */
double spread_margin(const struct spread *a, const struct spread *b, double chance);
