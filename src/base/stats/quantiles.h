/* Weighted quantiles of positive values, from a logarithmic histogram of fixed size. Results are at
 * most 1% too high. A zeroed struct is empty. */
#pragma once

#include <stddef.h>

struct quantiles {
    struct quantile_bin {
        double weight, highest;
    } * bins;
    double weight, highest;
};

void quantiles_add(struct quantiles *quantiles, double value, double weight);
/* Returns an added value that has `share` of the weight at or below it, or NaN if none was
 * added. */
double quantiles_at(const struct quantiles *quantiles, double share);
/* Gives the bins in use as a new array, and returns their count. quantiles_add() can add them to
 * another histogram. */
size_t quantiles_used_bins(const struct quantiles *quantiles, struct quantile_bin **bins);
void quantiles_free(struct quantiles *quantiles);
