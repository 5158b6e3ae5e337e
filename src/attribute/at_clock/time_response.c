/* The curve is built from its sensitivity, -d log(time) / d log(clock). That is 0 for a kernel that
 * is bound by memory, and 1 for one that is bound by the clock.
 *
 * Among the data, the sensitivity is a random walk over the level, which makes the fit of the
 * bands' means a cubic smoothing spline (Wahba, 1978). Beyond the data it can only rise as the
 * clock falls, which bounds any extrapolation. */
#include "attribute/at_clock/time_response.h"

#include <math.h>

#include "base/clock.h"
#include "energy/ledger.h"
#include "energy/matrix.h"

#define VISIT_NS (100 * NS_PER_MS) /* a longer absence from a band ends a visit */
#define MAX_BANDS 48               /* enough for all levels */
#define MIN_LAUNCHES 4             /* fewer leave no scatter to judge by */
#define MANY_VISITS 30 /* among so many, a band's only one may be a wrong estimate of the clock */
#define PRIOR_SD 0.3   /* of the sensitivity at level 0 */
#define MAX_SENSITIVITY 1.05
#define MIN_MARGIN 0.03 /* of the sensitivity */
/* Launches of one visit share some of their error. */
#define MIN_VISIT_SD 0.002
#define VISIT_SHARE_OF_SD 0.2
#define MAX_SLOPE_SD 0.2 /* with more, the launches show nothing */
#define EDGE_WIDTH 0.02  /* the data hold this far beyond their last band */
/* Below the data, the sensitivity approaches 1 over about this much of a fall in level. */
#define LIKELY_RISE 1.0
#define FASTEST_RISE 0.15

/* A depth is minus a level. */
struct spline {
    size_t count;
    double prior;         /* of the sensitivity */
    double walk_variance; /* of the sensitivity, for each unit of level */
    double depths[MAX_BANDS], variances[MAX_BANDS];
    double values[MAX_BANDS]; /* the log of the time, less the prior's */
    double inverse[MAX_BANDS * MAX_BANDS], weights[MAX_BANDS];
};

struct sensitivity {
    double mean, sd;
};

void time_response_add(duration_curve *curve, double mhz, double seconds, int64_t t_ns)
{
    struct moments one = moments_at(log(mhz), 1, seconds, seconds * seconds);
    struct band *band = curve_add(curve, &one);
    band->visits += !band->visits || t_ns - band->last_visit > VISIT_NS;
    band->last_visit = t_ns;
}

static void add_bands(struct spline *spline, struct time_response *response,
                      const duration_curve *curve, double top_mhz)
{
    struct moments total = curve_total(curve);
    double variance = curve_relative_variance(curve), visits = 0;
    double visit_variance = pow(MIN_VISIT_SD, 2) + pow(VISIT_SHARE_OF_SD, 2) * variance;
    VEC_EACH (band, curve)
        visits += (double)band->visits;
    VEC_EACH (band, curve) {
        const struct moments *sums = &band->sums;
        double depth = fmax(log(top_mhz) - sums->x / sums->n, 0);
        if (spline->count == MAX_BANDS || !(sums->y > 0) || depth > -LOWEST_LEVEL)
            continue;
        spline->depths[spline->count] = depth;
        spline->values[spline->count] =
            log(sums->y / sums->n / (total.y / total.n)) - spline->prior * depth;
        spline->variances[spline->count++] =
            variance / sums->n + visit_variance / (double)band->visits;
        if (band->visits > 1 || visits < MANY_VISITS) {
            response->low_level = fmin(response->low_level, -depth);
            response->high_level = fmax(response->high_level, -depth);
        }
    }
}

/* Of the log of the time at two depths, under the prior. */
static double covariance(const struct spline *spline, double a, double b)
{
    double least = fmin(a, b), most = fmax(a, b);
    return 1 + PRIOR_SD * PRIOR_SD * a * b +
           spline->walk_variance * least * least * (3 * most - least) / 6;
}

/* Returns minus twice the log of the marginal likelihood. */
static double solve(struct spline *spline, double extra_sd)
{
    size_t count = spline->count;
    for (size_t a = 0; a < count; a++)
        for (size_t b = 0; b < count; b++)
            spline->inverse[a * count + b] =
                covariance(spline, spline->depths[a], spline->depths[b]) +
                (a == b ? spline->variances[a] + pow(extra_sd, 2) : 0);
    double log_determinant = matrix_invert(spline->inverse, count);
    for (size_t a = 0; a < count; a++)
        spline->weights[a] = vector_dot(spline->inverse + a * count, spline->values, count);
    return log_determinant + vector_dot(spline->weights, spline->values, count);
}

/* Bands may also differ for reasons other than the clock, and a curve bends sharply where a kernel
 * stops being bound by memory. The likelihood says how much there is of each. */
static void fit_spline(struct spline *spline)
{
    static const double extra_sds[] = {0, 0.003, 0.01, 0.03, 0.1, 0.3};
    static const double walk_variances[] = {0.5, 3, 18};
    double best_sd = 0, best_variance = 0, best_cost = INFINITY;
    for (size_t w = 0; w < COUNT_OF(walk_variances); w++)
        for (size_t i = 0; i < COUNT_OF(extra_sds); i++) {
            spline->walk_variance = walk_variances[w];
            double cost = solve(spline, extra_sds[i]);
            if (!(cost >= best_cost)) {
                best_cost = cost;
                best_sd = extra_sds[i];
                best_variance = walk_variances[w];
            }
        }
    spline->walk_variance = best_variance;
    solve(spline, best_sd);
}

/* The mean between two depths. */
static struct sensitivity sensitivity_between(const struct spline *spline, double from,
                                              double until)
{
    double shared[MAX_BANDS];
    size_t count = spline->count;
    for (size_t i = 0; i < count; i++)
        shared[i] = covariance(spline, until, spline->depths[i]) -
                    covariance(spline, from, spline->depths[i]);
    double variance = covariance(spline, from, from) + covariance(spline, until, until) -
                      2 * covariance(spline, from, until);
    for (size_t i = 0; i < count; i++)
        variance -= shared[i] * vector_dot(spline->inverse + i * count, shared, count);
    return (struct sensitivity){spline->prior +
                                    vector_dot(shared, spline->weights, count) / (until - from),
                                sqrt(fmax(variance, 0)) / (until - from)};
}

static double risen(double sensitivity, double share)
{
    return sensitivity + fmax(1 - sensitivity, 0) * fmin(share, 1);
}

struct time_response time_response_fit(const duration_curve *curve, double top_mhz,
                                       bool on_multiprocessors)
{
    struct time_response response = {{{1, 1, 1}}, NAN, NAN};
    struct spline spline = {.prior = on_multiprocessors ? 0.5 : 0};
    if (curve->count > 1 && curve_total(curve).n >= MIN_LAUNCHES && curve_total(curve).y > 0)
        add_bands(&spline, &response, curve, top_mhz);
    double from = -response.high_level, until = -response.low_level, overall_sd = PRIOR_SD;
    bool has_data = until - from > TIME_KNOT_STEP;
    if (has_data) {
        fit_spline(&spline);
        overall_sd = sensitivity_between(&spline, from, until).sd;
    }
    for (size_t knot = 1; knot < TIME_KNOTS; knot++) {
        double depth = ((double)knot - 1) * TIME_KNOT_STEP, below = 0, above = 0;
        struct sensitivity local = {spline.prior, PRIOR_SD};
        if (has_data) {
            double nearest = CLAMP(depth, from, until - TIME_KNOT_STEP);
            local = sensitivity_between(&spline, nearest, nearest + TIME_KNOT_STEP);
            /* Among the data, the errors of neighbouring slopes cancel. */
            local.sd = fabs(depth - nearest) < TIME_KNOT_STEP ? overall_sd : local.sd;
            below = on_multiprocessors ? fmax(depth - nearest, 0) : 0;
            above = fmax(nearest - depth, 0);
        }
        double likely = CLAMP(local.mean, 0, MAX_SENSITIVITY),
               margin = Z_95 * local.sd + MIN_MARGIN;
        const double sensitivities[VARIANT_COUNT] = {
            [VARIANT_LIKELY] = risen(likely, 1 - exp(-below / LIKELY_RISE)),
            [VARIANT_LEAST] = (likely - margin) * fmax(1 - above / FASTEST_RISE, 0),
            [VARIANT_MOST] = risen(likely + margin, below / FASTEST_RISE)};
        for (size_t i = 0; i < VARIANT_COUNT; i++)
            response.factors[knot][i] =
                response.factors[knot - 1][i] *
                (float)exp(CLAMP(sensitivities[i], 0, MAX_SENSITIVITY) * TIME_KNOT_STEP);
    }
    if (overall_sd > MAX_SLOPE_SD)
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
