#include "bench/analysis/lag.h"

#include <math.h>

#include "bench/stats/measurement.h"
#include "bench/workload/workloads.h"
#include "energy/matrix.h"

#define MIN_READINGS 12
#define MIN_EXPLAINED 0.8
#define MIN_BOX_EVIDENCE 5.0        /* the log-likelihood ratio needed to prefer a moving average */
#define MIN_GAP_NS (20 * NS_PER_US) /* a shorter gap between launches is part of the pulse */
/* In reading periods. */
#define MIN_SMOOTHING 0.03
#define MAX_SMOOTHING 60.0
#define MAX_DELAY 3.0

/* A constant, the pulses, and two tails. */
#define PLAIN_TERMS 2
#define MAX_TERMS 4

double lag_mean_s(const struct lag *lag)
{
    return lag->delay_s + lag->smoothing_s / (lag->box ? 2 : 1);
}

double lag_of_step(const struct lag *lag, double t_s)
{
    double along = fmax(t_s - lag->delay_s, 0) / lag->smoothing_s;
    return lag->box ? fmin(along, 1) : -expm1(-along);
}

double lag_of_decay(const struct lag *lag, double t_s, double decay_s)
{
    double smoothing_s = lag->smoothing_s;
    t_s = fmax(t_s - lag->delay_s, 0);
    if (lag->box)
        return decay_s / smoothing_s *
               (exp(-fmax(t_s - smoothing_s, 0) / decay_s) - exp(-t_s / decay_s));
    if (fabs(decay_s / smoothing_s - 1) < 1e-6)
        return t_s / smoothing_s * exp(-t_s / smoothing_s);
    return decay_s / (decay_s - smoothing_s) * (exp(-t_s / decay_s) - exp(-t_s / smoothing_s));
}

static void add_pulse(span_vec *pulses, struct span pulse)
{
    if (pulses->count && pulse.from_ns < VEC_LAST(pulses)->until_ns + MIN_GAP_NS)
        VEC_LAST(pulses)->until_ns = MAX(VEC_LAST(pulses)->until_ns, pulse.until_ns);
    else
        VEC_PUSH(pulses, pulse);
}

span_vec pulses_find(const struct capture *capture, const struct journal *journal)
{
    span_vec pulses = {0};
    VEC_EACH (trial, &journal->trials) {
        if (!text_equal(trial->name, PULSES_TRIAL))
            continue;
        const int64_t *ticks_ns = trial->ticks_ns.items;
        span_vec launches =
            capture_launches(capture, (struct span){trial_from_ns(trial), trial_until_ns(trial)});
        VEC_EACH (launch, &launches)
            add_pulse(&pulses, *launch);
        for (size_t i = 1; !launches.count && i < trial->ticks_ns.count; i += 2)
            add_pulse(&pulses, (struct span){ticks_ns[i - 1], ticks_ns[i]});
    }
    return pulses;
}

/* An exponential filter of the pulses. With a time constant of 0, it integrates them instead. */
struct pulse_filter {
    const span_vec *pulses;
    double smoothing_s, value;
    size_t edges;
    int64_t at_ns;
};

static double filter_advance(struct pulse_filter *filter, int64_t until_ns)
{
    while (filter->at_ns < until_ns) {
        bool on = filter->edges % 2;
        int64_t edge_ns = TIME_MAX_NS;
        if (filter->edges / 2 < filter->pulses->count) {
            struct span pulse = filter->pulses->items[filter->edges / 2];
            edge_ns = on ? pulse.until_ns : pulse.from_ns;
        }
        double seconds = ns_to_s(MIN(edge_ns, until_ns) - filter->at_ns);
        filter->value += filter->smoothing_s > 0
                             ? (filter->value - on) * expm1(-seconds / filter->smoothing_s)
                             : on * seconds;
        filter->at_ns = MIN(edge_ns, until_ns);
        filter->edges += edge_ns <= until_ns;
    }
    return filter->value;
}

void lag_of_pulses(const struct lag *lag, const span_vec *pulses, const struct reading *readings,
                   size_t count, double *out)
{
    struct pulse_filter ahead = {pulses, lag->box ? 0 : lag->smoothing_s, .at_ns = TIME_MIN_NS};
    struct pulse_filter behind = ahead;
    for (size_t i = 0; i < count; i++) {
        int64_t t_ns = readings[i].t_ns - s_to_ns(lag->delay_s);
        out[i] = filter_advance(&ahead, t_ns);
        if (lag->box)
            out[i] = (out[i] - filter_advance(&behind, t_ns - s_to_ns(lag->smoothing_s))) /
                     lag->smoothing_s;
    }
}

struct problem {
    const span_vec *pulses;
    const struct reading *readings;
    size_t count, term_count;
    double period_s, squares; /* `squares`: the sum of the readings' squared deviations */
    double *terms[MAX_TERMS];
};

static struct lag_fit try_lag(const struct problem *problem, struct lag lag)
{
    size_t size = problem->term_count;
    double gram[MAX_TERMS * MAX_TERMS] = {0}, rhs[MAX_TERMS] = {0}, watts[MAX_TERMS];
    double squares = 0;
    lag_of_pulses(&lag, problem->pulses, problem->readings, problem->count, problem->terms[1]);
    for (size_t i = 0; i < problem->count; i++) {
        double row[MAX_TERMS], reading_w = problem->readings[i].value;
        for (size_t term = 0; term < size; term++) {
            row[term] = term ? problem->terms[term][i] : 1;
            rhs[term] += row[term] * reading_w;
        }
        matrix_add_gram(gram, row, 1, size);
        squares += reading_w * reading_w;
    }
    memcpy(watts, rhs, sizeof watts);
    matrix_solve(gram, watts, size);
    double residual = squares - vector_dot(watts, rhs, size);
    return (struct lag_fit){lag, watts[0], watts[1],
                            watts[1] > 0 ? 1 - residual / problem->squares : 0};
}

static bool keep_if_better(const struct problem *problem, struct lag_fit *best, struct lag lag)
{
    double smoothing = lag.smoothing_s / problem->period_s, delay = lag.delay_s / problem->period_s;
    if (smoothing < MIN_SMOOTHING || smoothing > MAX_SMOOTHING || fabs(delay) > MAX_DELAY)
        return false;
    struct lag_fit fit = try_lag(problem, lag);
    if (!(fit.explained > best->explained))
        return false;
    *best = fit;
    return true;
}

/* A coarse grid search, then a compass search. Steps in smoothing keep the mean lag constant, since
 * the data fix that far better than its split into delay and smoothing. */
static struct lag_fit fit_kind(const struct problem *problem, bool box)
{
    const int halvings = 9;
    struct lag_fit best = {{box, problem->period_s, 0}, .explained = -INFINITY};
    for (int octave = -3; octave <= 5; octave++)
        for (int quarter = 0; quarter <= 6; quarter += 2)
            keep_if_better(problem, &best,
                           (struct lag){box, ldexp(problem->period_s, octave),
                                        quarter * problem->period_s / 4});
    for (int halving = 1; halving <= halvings;) {
        bool moved = false;
        for (int way = 0; way < 4; way++) {
            double step = ldexp(way % 2 ? 1 : -1, -halving);
            struct lag lag = best.lag;
            lag.smoothing_s *= way < 2 ? exp(step) : 1;
            lag.delay_s +=
                way < 2 ? lag_mean_s(&best.lag) - lag_mean_s(&lag) : step * problem->period_s;
            moved |= keep_if_better(problem, &best, lag);
        }
        halving += !moved;
    }
    return best;
}

bool lag_fit(struct lag_fit *fit, const span_vec *pulses, const reading_vec *watts,
             struct span span, bool with_tails)
{
    static const double tail_periods[MAX_TERMS] = {[2] = 3, [3] = 10};
    size_t first = series_find(watts, span.from_ns),
           count = series_find(watts, span.until_ns) - first;
    double period_s = series_period_s(watts, span);
    if (count < MIN_READINGS || isnan(period_s))
        return false;
    struct problem problem = {
        pulses,   watts->items + first,
        count,    with_tails ? MAX_TERMS : PLAIN_TERMS,
        period_s, pow(series_power(watts, span).sd_w, 2) * (double)(count - 1)};
    for (size_t term = 1; term < problem.term_count; term++) {
        problem.terms[term] = new_array(count, sizeof(double));
        lag_of_pulses(&(struct lag){false, tail_periods[term] * period_s, period_s / 2}, pulses,
                      problem.readings, count, problem.terms[term]);
    }
    struct lag_fit exponential = fit_kind(&problem, false), box = fit_kind(&problem, true);
    double evidence = (double)count / 2 * log((1 - exponential.explained) / (1 - box.explained));
    *fit = evidence > MIN_BOX_EVIDENCE ? box : exponential;
    for (size_t term = 1; term < problem.term_count; term++)
        free(problem.terms[term]);
    return fit->explained > MIN_EXPLAINED;
}
