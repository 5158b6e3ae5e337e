/* Quantiles of positive values in bounded memory, too high by less than 1%. Zeroed, it is empty. */
#pragma once

struct quantiles {
    struct quantile_bin {
        double weight, highest;
    } * bins;
    double weight, highest;
};

void quantiles_add(struct quantiles *quantiles, double value, double weight);
/* A value that was added, with `share` of the weight at or below it. NaN if none was. */
double quantiles_at(const struct quantiles *quantiles, double share);
void quantiles_free(struct quantiles *quantiles);
