#include "bench/stats/measurement.h"

#include <math.h>

#define ALPHA 0.05

struct measurement measurement_within(double value, double margin)
{
    return (struct measurement){value, value - margin, value + margin, NAN, NAN};
}

struct measurement measurement_of_stats(const struct running_stats *stats)
{
    double count = (double)stats->count;
    struct measurement measured = measurement_within(stats->count ? stats->mean : NAN, NAN);
    if (stats->count > 1) {
        double sd = sqrt(stats->squares / (count - 1));
        measured = measurement_within(stats->mean,
                                      critical_value(ALPHA, stats->count - 1) * sd / sqrt(count));
        measured.sd = sd;
    }
    measured.repeats = count;
    return measured;
}

double measurement_margin(struct measurement measured)
{
    return (measured.high - measured.low) / 2;
}

/* Banerjee's interval, applied to the logarithms: each margin has its own t. It holds for unequal
 * variances, and is conservative with few repeats. */
struct measurement measurement_ratio(struct measurement above, struct measurement below)
{
    if (!(above.value > 0 && below.value > 0))
        return measurement_within(NAN, NAN);
    double ratio = above.value / below.value;
    double factor = exp(
        hypot(measurement_margin(above) / above.value, measurement_margin(below) / below.value));
    return (struct measurement){ratio, ratio / factor, ratio * factor, NAN, NAN};
}

void running_stats_add_known(struct running_stats *stats, double value)
{
    if (isfinite(value))
        running_stats_add(stats, value);
}
