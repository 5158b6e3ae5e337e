/* One run a side has only the allowance for drift to go by. A few runs measure their variance so
 * badly that Student's t alone would be far vaguer than that: 64 standard deviations for two
 * against one. So the allowance caps the margin for as long as the runs agree with it. */
#include "diff/change.h"

#include <math.h>

#include "base/memory.h"

#define COMMON_SHARE 0.5  /* of the allowed variance, which the runs of a side have in common */
#define SETTLED_FREEDOM 4 /* of t, from which the runs alone can set the margin */
#define Z_99 2.326        /* one-sided */

const char *const verdict_labels[] = {"", "higher", "lower", "same", "new", "gone", NULL};

/* Of the normal distribution; they are needed for every row. */
static double z_of_drift(void)
{
    static double z;
    return z > 0 ? z : (z = critical_value(TOTAL_ENERGY_ALPHA, 0));
}

static double z_of_intervals(void)
{
    static double z;
    return z > 0 ? z : (z = critical_value(INTERVAL_ALPHA, 0));
}

void quantity_add(struct quantity *quantity, bool is_after, struct figure figure)
{
    double sd = fmax(figure.half_interval, 0) / z_of_intervals();
    running_stats_add(&quantity->values[is_after], figure.value);
    running_stats_add(&quantity->variances[is_after], sd * sd);
}

/* Of one run of that size. */
static double drift_variance(const struct quantity *quantity, double size)
{
    double pair_sd = size * quantity->drift_percent / 100 / z_of_drift();
    return pair_sd * pair_sd / 2;
}

static size_t freedom_of(const struct quantity *quantity)
{
    return quantity->values[0].count + quantity->values[1].count - 2;
}

double quantity_spread_ratio(const struct quantity *quantity)
{
    double sum = 0;
    for (size_t side = 0; side < 2; side++) {
        const struct running_stats *values = &quantity->values[side];
        if (values->squares > 0)
            sum += values->squares /
                   (drift_variance(quantity, values->mean) + quantity->variances[side].mean);
    }
    return sum / (double)MAX(freedom_of(quantity), 1);
}

/* A chi-square test at 1%, by the approximation of Wilson and Hilferty (1931). */
static double max_spread_ratio(size_t freedom)
{
    double variance = 2.0 / (9 * (double)MAX(freedom, 1));
    return pow(1 - variance + Z_99 * sqrt(variance), 3);
}

bool spread_exceeds_drift(double ratio, size_t run_count)
{
    return ratio > max_spread_ratio(run_count - 2);
}

/* More runs narrow it, unless their spread speaks against that. At no level is it less than the
 * drift alone allows. */
static double allowed_margin(const struct quantity *quantity, double alpha, double spread_ratio)
{
    double drift = 0, intervals = 0; /* variances */
    for (size_t side = 0; side < 2; side++) {
        double share = COMMON_SHARE + (1 - COMMON_SHARE) / (double)quantity->values[side].count;
        share = fmin(share * fmax(spread_ratio, 1), 1);
        drift += share * drift_variance(quantity, quantity->values[0].mean);
        intervals += share * quantity->variances[side].mean;
    }
    return fmax(critical_value(alpha, 0) * sqrt(drift + intervals), z_of_drift() * sqrt(drift));
}

static double margin_of(const struct quantity *quantity, struct change_test test)
{
    size_t freedom = freedom_of(quantity);
    double ratio = quantity_spread_ratio(quantity);
    double allowed = allowed_margin(quantity, test.alpha, ratio);
    bool exceeds = test.distrusts_drift || spread_exceeds_drift(ratio, freedom + 2);
    /* Two runs that happen to agree must not give a margin that a third would widen again. */
    if (freedom == 0 || (freedom == 1 && !exceeds))
        return allowed;
    double measured = fmax(t_test_margin(&quantity->values[0], &quantity->values[1], test.alpha),
                           quantity->values[0].mean * MIN_CHANGE_PERCENT / 100);
    if (!exceeds)
        return fmin(measured, allowed);
    /* One pair that is just beyond the allowance widens the margin only a little. */
    if (freedom == 1)
        measured = fmin(measured * critical_value(test.alpha, SETTLED_FREEDOM) /
                            critical_value(test.alpha, 1),
                        allowed * ratio / max_spread_ratio(freedom));
    return freedom >= SETTLED_FREEDOM ? measured : fmax(allowed, measured);
}

struct change quantity_change(const struct quantity *quantity, struct change_test test)
{
    double before = quantity->values[0].mean, after = quantity->values[1].mean;
    if (isnan(after - before))
        return (struct change){before, after, NAN, NAN, VERDICT_UNKNOWN};
    double margin = fmax(margin_of(quantity, test), test.min_margin);
    enum verdict verdict = after - before > margin   ? VERDICT_HIGHER
                           : before - after > margin ? VERDICT_LOWER
                                                     : VERDICT_SAME;
    return (struct change){before, after, margin, before > 0 ? 100 * (after / before - 1) : NAN,
                           verdict};
}
