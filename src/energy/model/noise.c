/* Robust regression by Student's t: Lange, Little and Taylor, JASA 84(408), 1989. */
#include "energy/model/noise.h"

#include <math.h>

#include "base/memory.h"

#define DEGREES_OF_FREEDOM 4.0
#define MAX_AUTOCORRELATION 0.9
#define MIN_NOISE_SD 4e-4 /* of the power limit */
#define CORRELATION_LAGS 10
#define ROUNDS 3
/* The starting values count as this many readings, which steadies a very short recording. */
#define PRIOR_READINGS 1.0

struct noise noise_initial(double limit_w)
{
    return (struct noise){.weight = {pow(0.005 * limit_w, 2), pow(0.05, 2), 1}};
}

double noise_loss(double innovation_w, double variance)
{
    return log(variance) / 2 +
           (DEGREES_OF_FREEDOM + 1) / 2 *
               log1p(innovation_w * innovation_w / (DEGREES_OF_FREEDOM * variance));
}

double noise_gain(double before_w, double after_w, double variance)
{
    double floor = DEGREES_OF_FREEDOM * variance;
    return (DEGREES_OF_FREEDOM + 1) / 2 *
           log((floor + before_w * before_w) / (floor + after_w * after_w));
}

double noise_weight(double innovation_w, double variance)
{
    return (DEGREES_OF_FREEDOM + 1) / (DEGREES_OF_FREEDOM * variance + innovation_w * innovation_w);
}

static double score_of(const struct residual *residual)
{
    return residual->fitted ? residual->innovation_w * sqrt(residual->variance) *
                                  noise_weight(residual->innovation_w, residual->variance)
                            : 0;
}

/* The product of three corrections. The t distribution's Fisher information is less than its mean
 * weight. Fitted parameters make residuals look too small. Innovations may still be autocorrelated,
 * which is measured as by Newey and West, Econometrica 55(3), 1987. */
double noise_information_factor(const struct residual *residuals, size_t count, double parameters)
{
    double fitted = 0, variance = 1, long_run_variance = 1;
    for (size_t i = 0; i < count; i++) {
        double score = score_of(&residuals[i]);
        fitted += residuals[i].fitted;
        variance += score * score;
        long_run_variance += score * score;
        for (size_t lag = 1; lag <= MIN(i, CORRELATION_LAGS); lag++)
            long_run_variance += 2 * (1 - (double)lag / (CORRELATION_LAGS + 1)) * score *
                                 score_of(&residuals[i - lag]);
    }
    double residual_share = CLAMP(1 - parameters / (fitted + 1), 0.2, 1);
    return (DEGREES_OF_FREEDOM + 1) / (DEGREES_OF_FREEDOM + 3) * residual_share /
           CLAMP(long_run_variance / variance, 1, 4);
}

static double innovation_basis(const struct noise *noise, const struct residual *residual,
                               size_t source)
{
    double inherited =
        residual->has_previous ? residual[-1].basis[source] : residual->basis[source];
    return residual->basis[source] + noise->autocorrelation * noise->autocorrelation * inherited;
}

void noise_apply(const struct noise *noise, struct residual *residuals, size_t count)
{
    for (struct residual *residual = residuals; residual < residuals + count; residual++) {
        residual->variance = 0;
        for (size_t source = 0; source < NOISE_SOURCES; source++)
            residual->variance += noise->weight[source] * innovation_basis(noise, residual, source);
        residual->innovation_w = residual->watts;
        if (residual->has_previous)
            residual->innovation_w -= noise->autocorrelation * residual[-1].watts;
        else
            residual->variance /= 1 - noise->autocorrelation * noise->autocorrelation;
    }
}

/* Uses standardised residuals, clipped so that outliers have little effect. */
static double fit_autocorrelation(const struct residual *residuals, size_t count)
{
    double product = 0, square = 10, before = 0;
    for (const struct residual *residual = residuals; residual < residuals + count; residual++) {
        double now = residual->watts / sqrt(residual->variance);
        now = CLAMP(now, -4, 4);
        if (residual->fitted && residual->has_previous) {
            product += now * before;
            square += before * before;
        }
        before = now;
    }
    return CLAMP(product / square, 0, MAX_AUTOCORRELATION);
}

void noise_fit(struct noise *noise, struct residual *residuals, size_t count, double limit_w)
{
    struct noise initial = noise_initial(limit_w);
    noise_apply(noise, residuals, count);
    for (int round = 0; round < ROUNDS; round++) {
        /* A fixed-point update: scale each weight by observed over expected squared innovations. */
        for (size_t source = 0; source < NOISE_SOURCES; source++) {
            double observed = PRIOR_READINGS * sqrt(initial.weight[source] / noise->weight[source]);
            double expected = PRIOR_READINGS;
            for (const struct residual *r = residuals; r < residuals + count; r++) {
                if (!r->fitted)
                    continue;
                double share =
                    noise->weight[source] * innovation_basis(noise, r, source) / r->variance;
                observed += share * r->innovation_w * r->innovation_w *
                            noise_weight(r->innovation_w, r->variance);
                expected += share;
            }
            noise->weight[source] *= observed / expected;
        }
        noise->weight[NOISE_FLOOR] =
            fmax(noise->weight[NOISE_FLOOR], pow(MIN_NOISE_SD * limit_w, 2));
        noise->autocorrelation = fit_autocorrelation(residuals, count);
        noise_apply(noise, residuals, count);
    }
}
