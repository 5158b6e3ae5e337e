#include "base/stats/quantiles.h"

#include <math.h>

#include "base/memory.h"

#define BINS_PER_DOUBLING 128
#define LOWEST_EXPONENT (-3)
#define BIN_COUNT (26 * BINS_PER_DOUBLING) /* from 1/16 to four million */

void quantiles_add(struct quantiles *quantiles, double value, double weight)
{
    if (!(value >= 0) || !isfinite(value) || !(weight > 0))
        return;
    if (!quantiles->bins)
        quantiles->bins = new_array(BIN_COUNT, sizeof *quantiles->bins);
    int exponent;
    double mantissa = frexp(value, &exponent);
    double position = (exponent - LOWEST_EXPONENT + 2 * mantissa - 1) * BINS_PER_DOUBLING;
    struct quantile_bin *bin =
        &quantiles->bins[value > 0 ? (int)CLAMP(position, 0, BIN_COUNT - 1) : 0];
    bin->weight += weight;
    bin->highest = fmax(bin->highest, value);
    quantiles->weight += weight;
    quantiles->highest = fmax(quantiles->highest, value);
}

double quantiles_at(const struct quantiles *quantiles, double share)
{
    if (!quantiles->bins)
        return NAN;
    double below = 0;
    for (int bin = 0; share < 1 && bin < BIN_COUNT; bin++) {
        below += quantiles->bins[bin].weight;
        if (below > 0 && below >= share * quantiles->weight)
            return quantiles->bins[bin].highest;
    }
    return quantiles->highest;
}

size_t quantiles_used_bins(const struct quantiles *quantiles, struct quantile_bin **bins)
{
    size_t count = 0;
    *bins = new_array((size_t)BIN_COUNT, sizeof **bins);
    for (int bin = 0; quantiles->bins && bin < BIN_COUNT; bin++)
        if (quantiles->bins[bin].weight > 0)
            (*bins)[count++] = quantiles->bins[bin];
    return count;
}

void quantiles_free(struct quantiles *quantiles)
{
    free(quantiles->bins);
    *quantiles = (struct quantiles){0};
}
