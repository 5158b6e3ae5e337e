#include "bench/stats/measurement.h"

#include <math.h>

#define ALPHA 0.05

struct measurement measurement_within(double value, double margin)
{
    return (struct measurement){value, value - margin, value + margin, NAN, NAN};
}

struct measurement measurement_of_spread(const struct spread *spread)
{
    double count = (double)spread->count;
    struct measurement measured = measurement_within(spread->count ? spread->mean : NAN, NAN);
    if (spread->count > 1) {
        double sd = sqrt(spread->squares / (count - 1));
        measured = measurement_within(spread->mean,
                                      critical_value(ALPHA, spread->count - 1) * sd / sqrt(count));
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

void spread_add_known(struct spread *spread, double value)
{
    if (isfinite(value))
        spread_add(spread, value);
}
