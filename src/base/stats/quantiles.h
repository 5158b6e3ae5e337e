/* Weighted quantiles of positive values, from a logarithmic histogram of fixed size. Results are at
 * most 1% too high. A zeroed struct is empty. */
#pragma once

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
void quantiles_free(struct quantiles *quantiles);
