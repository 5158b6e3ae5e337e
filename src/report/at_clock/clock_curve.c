#include "report/at_clock/clock_curve.h"

#include <math.h>

#include "report/at_clock/prediction.h"

#define CLOCKS 20
#define CLOCK_STEP_MHZ 15 /* NVIDIA's clocks are multiples of this */
#define LOWEST_RATIO 0.55 /* of the highest clock: about where the voltage stops falling */
#define LIMITS 20 /* from the present one down to 0.3 of it, about the least that is allowed */
#define LIMIT_STEP_SHARE 0.035
#define LIMIT_STEP_W 5
#define MAX_LIMITED_SHARE 0.5 /* a clock that the GPU mostly cannot reach is left out */

static struct clock_setting point_of(const struct prediction *prediction,
                                     const struct scenario *scenario, const struct scenario *usual)
{
    struct change total = prediction_total_change(prediction, scenario);
    double usual_j = prediction_total_change(prediction, usual).joules[VARIANT_LIKELY];
    double usual_s = usual->delay_s.value,
           steps_s = prediction->scaling->summary.active_s + usual_s;
    struct bounded joules = change_joules(&total),
                   delay_s = prediction_delay_s(prediction, scenario);
    /* A lower clock makes no run faster. */
    double low_s = fmax(delay_s.low, fmin(delay_s.value, usual_s));
    const struct change *launches = &scenario->launches;
    bool is_clock = isfinite(scenario->mhz);
    return (struct clock_setting){is_clock ? scenario->mhz
                                           : round(launches->megacycles / launches->launch_s),
                                  is_clock ? NAN : scenario->limit_w,
                                  (delay_s.value - usual_s) / steps_s,
                                  (low_s - usual_s) / steps_s,
                                  (delay_s.high - usual_s) / steps_s,
                                  usual_j - joules.value,
                                  usual_j - joules.high,
                                  usual_j - joules.low,
                                  change_is_extrapolated(&total)};
}

static const struct clock_setting *best_of(const struct clock_curve *curve,
                                           const clock_setting_vec *points)
{
    const struct clock_setting *best = NULL;
    VEC_EACH (point, points)
        if (!point->extrapolated && point->slowdown_high <= curve->max_slowdown &&
            point->saving_joules > MIN_CLOCK_SAVING_SHARE * curve->joules &&
            point->saving_low_joules > 0 && (!best || point->saving_joules > best->saving_joules))
            best = point;
    return best;
}

/* The first has no setting. */
static size_t list_scenarios(struct scenario *scenarios, const struct scaling_summary *summary)
{
    size_t count = 0;
    scenarios[count++] = (struct scenario){INFINITY, INFINITY};
    double step_mhz =
        CLOCK_STEP_MHZ * ceil((1 - LOWEST_RATIO) * summary->top_mhz / CLOCKS / CLOCK_STEP_MHZ);
    double top_mhz = CLOCK_STEP_MHZ * round(summary->top_mhz / CLOCK_STEP_MHZ);
    for (int i = 1; i <= CLOCKS && top_mhz - i * step_mhz >= LOWEST_RATIO * top_mhz; i++)
        scenarios[count++] = (struct scenario){top_mhz - i * step_mhz, INFINITY};
    double step_w = LIMIT_STEP_W * ceil(LIMIT_STEP_SHARE * summary->limit_w / LIMIT_STEP_W);
    for (int i = 1; i <= LIMITS && summary->limit_w > i * step_w; i++)
        scenarios[count++] = (struct scenario){INFINITY, round(summary->limit_w - i * step_w)};
    return count;
}

struct clock_curve clock_curve_build(struct recording *recording,
                                     const struct analysis_options *options,
                                     const struct profile *profile, double max_slowdown)
{
    struct clock_curve curve = {.max_slowdown = max_slowdown};
    struct prediction *prediction = prediction_fit(recording, options, profile, &curve.unknown);
    if (!prediction)
        return curve;
    const struct scaling_summary *summary = &prediction->scaling->summary;
    struct scenario scenarios[1 + CLOCKS + LIMITS], *usual = scenarios;
    size_t count = list_scenarios(scenarios, summary);
    clock_scaling_predict(prediction->scaling, scenarios, count);
    curve.joules = prediction_recorded_total(prediction).joules +
                   prediction_total_change(prediction, usual).joules[VARIANT_LIKELY];
    curve.usual_mhz = round(usual->launches.megacycles / usual->launches.launch_s);
    curve.seen_low_mhz = round(summary->low_mhz);
    curve.seen_high_mhz = round(summary->high_mhz);
    curve.limit_watts = summary->limit_w > 0 ? summary->limit_w : NAN;
    curve.sustained_watts =
        summary->sustained_w > 0 ? fmin(summary->sustained_w, curve.limit_watts) : NAN;
    for (const struct scenario *scenario = usual + 1; scenario < scenarios + count; scenario++) {
        struct clock_setting point = point_of(prediction, scenario, usual);
        const struct change *launches = &scenario->launches;
        if (isfinite(scenario->mhz) &&
            launches->limited_s < MAX_LIMITED_SHARE * launches->launch_s &&
            point.mhz < curve.usual_mhz)
            VEC_PUSH(&curve.clocks, point);
        if (scenario->limit_w < curve.sustained_watts &&
            point.mhz >= LOWEST_RATIO * summary->top_mhz)
            VEC_PUSH(&curve.limits, point);
    }
    curve.best_clock = best_of(&curve, &curve.clocks);
    curve.best_limit = best_of(&curve, &curve.limits);
    prediction_free(prediction);
    return curve;
}

void clock_curve_free(struct clock_curve *curve)
{
    VEC_FREE(&curve->clocks);
    VEC_FREE(&curve->limits);
}
