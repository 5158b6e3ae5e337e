/* The curve is built from its sensitivity, -d log(time) / d log(clock). That is 0 for a kernel that
 * is bound by memory, and 1 for one that is bound by the clock. It can only rise as the clock falls,
 * which bounds any extrapolation. */
#include "attribute/at_clock/time_response.h"

#include <math.h>

#include "base/clock.h"
#include "energy/ledger.h"

#define VISIT_NS (100 * NS_PER_MS) /* a longer absence from a band ends a visit */
#define PRIOR_SD 0.3
#define MAX_SENSITIVITY 1.05
#define MIN_MARGIN 0.03 /* of the sensitivity, for its changes between the bands */
/* Launches of one visit share some of their error. */
#define MIN_VISIT_SD 0.002
#define VISIT_SHARE_OF_SD 0.2
#define MAX_SLOPE_SD 0.2 /* with more, the launches show nothing */
#define EDGE_WIDTH 0.02  /* the data hold this far beyond their last band */
/* Below the data, the sensitivity approaches 1 over this much of a fall in level. The likely rate
 * is about that of the sweeps in docs/clocks.md. */
#define LIKELY_RISE 1.0
#define FASTEST_RISE 0.15

void time_response_add(duration_curve *curve, double mhz, double seconds, int64_t t_ns)
{
    struct moments one = moments_at(log(mhz), 1, seconds, seconds * seconds);
    struct band *band = curve_add(curve, &one);
    band->visits += !band->visits || t_ns - band->last_visit > VISIT_NS;
    band->last_visit = t_ns;
}

static void survey(struct time_response *response, const duration_curve *curve, double top)
{
    double variance = curve_relative_variance(curve), misfit = 0, visits = 0;
    VEC_EACH (band, curve) {
        double miss = band->sums.y / band->sums.n / curve_at(curve, band->sums.x / band->sums.n).y;
        misfit += pow(miss - 1, 2);
        visits += (double)band->visits;
    }
    double visit_variance = fmax(MIN_VISIT_SD * MIN_VISIT_SD, misfit / (double)curve->count) +
                            VISIT_SHARE_OF_SD * VISIT_SHARE_OF_SD * variance;
    struct moments weighted = {0};
    VEC_EACH (band, curve) {
        double level = band->sums.x / band->sums.n - top;
        struct moments one = moments_at(level, 1, 0, 0);
        moments_add(&weighted, &one,
                    1 / (variance / band->sums.n + visit_variance / (double)band->visits));
        /* Among many visits, a single one may be a wrong estimate of the clock. */
        const double many_visits = 30;
        if (band->visits > 1 || visits < many_visits) {
            response->low_level = fmin(response->low_level, level);
            response->high_level = fmax(response->high_level, level);
        }
    }
    const double min_launches = 4; /* fewer leave no scatter to judge by */
    double spread = weighted.xx - weighted.x * weighted.x / weighted.n;
    if (curve->count > 1 && curve_total(curve).n >= min_launches && spread > 0 &&
        response->low_level < response->high_level)
        response->slope_sd = 1 / sqrt(spread);
}

static double sensitivity_at(const duration_curve *curve, double log_mhz)
{
    const double half = TIME_KNOT_STEP / 2;
    return log(curve_at(curve, log_mhz - half).y / curve_at(curve, log_mhz + half).y) / (2 * half);
}

static double risen(double sensitivity, double share)
{
    return sensitivity + fmax(1 - sensitivity, 0) * fmin(share, 1);
}

struct time_response time_response_fit(const duration_curve *curve, double top_mhz,
                                       bool on_multiprocessors)
{
    struct time_response response = {{{1, 1, 1}}, NAN, NAN, INFINITY};
    double top = log(top_mhz), prior = on_multiprocessors ? 0.5 : 0;
    if (curve->count && curve_total(curve).y > 0)
        survey(&response, curve, top);
    double trust = 1 / (1 + pow(response.slope_sd / PRIOR_SD, 2));
    double margin = Z_95 * PRIOR_SD * sqrt(1 - trust) + MIN_MARGIN;
    for (size_t knot = 1; knot < TIME_KNOTS; knot++) {
        double level = (0.5 - (double)knot) * TIME_KNOT_STEP;
        double likely = prior, below = 0, above = 0;
        if (trust > 0) {
            double nearest = CLAMP(level, response.low_level, response.high_level);
            likely += trust * (CLAMP(sensitivity_at(curve, top + nearest), 0, 1) - prior);
            below = on_multiprocessors ? fmax(nearest - level, 0) : 0;
            above = fmax(level - nearest, 0);
        }
        const double sensitivities[VARIANT_COUNT] = {
            [VARIANT_LIKELY] = risen(likely, 1 - exp(-below / LIKELY_RISE)),
            [VARIANT_LEAST] = (likely - margin) * fmax(1 - above / FASTEST_RISE, 0),
            [VARIANT_MOST] = risen(likely + margin, below / FASTEST_RISE)};
        for (size_t i = 0; i < VARIANT_COUNT; i++)
            response.factors[knot][i] =
                response.factors[knot - 1][i] *
                (float)exp(CLAMP(sensitivities[i], 0, MAX_SENSITIVITY) * TIME_KNOT_STEP);
    }
    if (response.slope_sd > MAX_SLOPE_SD)
        response.low_level = response.high_level = NAN;
    return response;
}

void time_response_at(const struct time_response *response, double level,
                      double factors[VARIANT_COUNT])
{
    double place = CLAMP(-level / TIME_KNOT_STEP, 0, TIME_KNOTS - 1);
    size_t knot = MIN((size_t)place, TIME_KNOTS - 2);
    const float *upper = response->factors[knot], *lower = response->factors[knot + 1];
    for (size_t i = 0; i < VARIANT_COUNT; i++)
        factors[i] = upper[i] + (place - (double)knot) * (lower[i] - upper[i]);
}

bool time_response_covers(const struct time_response *response, double level)
{
    return level >= response->low_level - EDGE_WIDTH && level <= response->high_level + EDGE_WIDTH;
}
