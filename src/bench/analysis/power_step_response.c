/* The readings after an edge are compared with those that an instantaneous switch would have given.
 * The integral of the difference is the extra energy. For the settling time, power is modelled as
 * making part of the step at once and the rest exponentially; a negative rest is an overshoot. */
#include "bench/analysis/power_step_response.h"

#include <math.h>

#include "base/stats/random.h"

#define STEADY_SHARE 0.35 /* the last part of a dwell, which gives its level */
#define SETTLED_SHARE 0.1
#define DECAYS 60
#define MIN_DECAY_S 1e-4
#define RESAMPLINGS 200

/* One edge's least-squares sums, for each time constant. */
struct sums {
    double products[DECAYS], squares[DECAYS];
};

struct fitting {
    const struct edge *edges;
    size_t count;
    const reading_vec *watts;
    double *before_w, *after_w; /* by edge */
    double step_w, decays_s[DECAYS];
};

static struct span steady_part(struct span dwell)
{
    return (struct span){dwell.until_ns - s_to_ns(STEADY_SHARE * span_seconds(dwell)),
                         dwell.until_ns};
}

/* The plain mean of the readings, since interpolating to the next one would include the next
 * switch. */
static double steady_w(const reading_vec *watts, struct span dwell)
{
    struct span span = steady_part(dwell);
    struct running_stats stats = {0};
    for (size_t i = series_find(watts, span.from_ns); i < series_find(watts, span.until_ns); i++)
        running_stats_add(&stats, watts->items[i].value);
    return stats.count ? stats.mean : NAN;
}

/* Fills the sums, and returns the extra joules. */
static double measure_edge(const struct fitting *fitting, size_t index, const struct lag *lag,
                           struct sums *sums)
{
    const struct edge *edge = &fitting->edges[index];
    const reading_vec *watts = fitting->watts;
    double before_w = fitting->before_w[index], step_w = fitting->after_w[index] - before_w;
    int64_t from_ns = edge->after.from_ns, until_ns = steady_part(edge->after).from_ns;
    struct reading last = {from_ns, 0};
    double joules = 0;
    *sums = (struct sums){{0}};
    for (size_t i = series_find(watts, from_ns); i < series_find(watts, until_ns); i++) {
        double t_s = ns_to_s(watts->items[i].t_ns - from_ns);
        struct reading excess = {watts->items[i].t_ns,
                                 watts->items[i].value - before_w - step_w * lag_of_step(lag, t_s)};
        /* Integrate from the reading before the edge, or the first reading would get too little
         * weight. */
        last.t_ns = last.t_ns == from_ns && i ? watts->items[i - 1].t_ns : last.t_ns;
        joules += joules_between(READING_WATTS, last, excess, TIME_MIN_NS, TIME_MAX_NS);
        last = excess;
        for (size_t d = 0; d < DECAYS; d++) {
            double missing_w = -fitting->step_w * lag_of_decay(lag, t_s, fitting->decays_s[d]);
            sums->products[d] += missing_w * excess.value;
            sums->squares[d] += missing_w * missing_w;
        }
    }
    return joules;
}

/* The settling time fitted to all edges or, if `random` is set, to a bootstrap resample of them. */
static double settling_s(const struct fitting *fitting, const struct sums *sums, uint64_t *random)
{
    struct sums all = {{0}};
    for (size_t i = 0; i < fitting->count; i++) {
        const struct sums *one = &sums[random ? random_bits(random) % fitting->count : i];
        for (size_t d = 0; d < DECAYS; d++) {
            all.products[d] += one->products[d];
            all.squares[d] += one->squares[d];
        }
    }
    double best_gain = 0, seconds = 0;
    for (size_t d = 0; d < DECAYS; d++) {
        double slow_share = all.squares[d] > 0 ? CLAMP(all.products[d] / all.squares[d], -1, 1) : 0;
        double gain = slow_share * (2 * all.products[d] - slow_share * all.squares[d]);
        if (gain > best_gain) {
            best_gain = gain;
            seconds = fitting->decays_s[d] * log(fmax(fabs(slow_share) / SETTLED_SHARE, 1));
        }
    }
    return seconds;
}

/* A bootstrap interval, widened with Student's t because there are few edges. */
static struct measurement fit_with(const struct fitting *fitting, struct lag lag,
                                   struct running_stats *extra_j)
{
    struct sums *sums = new_array(fitting->count, sizeof *sums);
    for (size_t i = 0; i < fitting->count; i++)
        running_stats_add(extra_j, measure_edge(fitting, i, &lag, &sums[i]));
    uint64_t random = 1;
    struct running_stats resampled = {0};
    for (int i = 0; i < RESAMPLINGS; i++)
        running_stats_add(&resampled, settling_s(fitting, sums, &random));
    double count = (double)fitting->count;
    struct measurement measured =
        measurement_within(settling_s(fitting, sums, NULL),
                           critical_value(0.05, fitting->count - 1) *
                               measurement_of_stats(&resampled).sd * sqrt(count / (count - 1)));
    free(sums);
    return measured;
}

static void fit_edges(struct transition *transition, const struct fitting *fitting, struct lag lag,
                      double lag_margin_s)
{
    struct running_stats extra_j = {0};
    struct measurement *settling = &transition->settling_s;
    *settling = fit_with(fitting, lag, &extra_j);
    settling->repeats = (double)fitting->count;
    transition->extra_j = measurement_of_stats(&extra_j);
    /* Widen the interval for the grid of time constants, and for the error of the lag, which the
     * fit cannot see. */
    double coarseness_s = settling->value * (fitting->decays_s[1] / fitting->decays_s[0] - 1) / 2;
    double margin_s =
        measurement_margin(*settling) + coarseness_s + lag_margin_s * log(1 / SETTLED_SHARE);
    settling->low = fmax(settling->value - margin_s, 0);
    settling->high = settling->value + margin_s;
    /* The GPU idles for some microseconds between dwells. That is not part of the switch, so it
     * widens the interval. */
    double gap_j = 0;
    for (size_t i = 0; i < fitting->count; i++)
        gap_j += ns_to_s(fitting->edges[i].after.from_ns - fitting->edges[i].before.until_ns) *
                 fitting->before_w[i] / (double)fitting->count;
    double margin_j =
        hypot(measurement_margin(transition->extra_j), lag_margin_s * fitting->step_w) + gap_j;
    transition->extra_j.low = transition->extra_j.value - margin_j;
    transition->extra_j.high = transition->extra_j.value + margin_j;
}

struct transition transition_measure(const struct edge *edges, size_t count,
                                     const reading_vec *watts, struct lag lag, double lag_margin_s)
{
    struct edge *usable = new_array(count, sizeof *usable);
    struct fitting fitting = {usable, 0, watts, new_array(count, sizeof(double)),
                              new_array(count, sizeof(double))};
    struct running_stats before_w = {0}, after_w = {0};
    double dwell_s = INFINITY;
    for (const struct edge *edge = edges; edge < edges + count; edge++) {
        double levels_w[] = {steady_w(watts, edge->before), steady_w(watts, edge->after)};
        if (isnan(levels_w[0] + levels_w[1]))
            continue;
        running_stats_add(&before_w, fitting.before_w[fitting.count] = levels_w[0]);
        running_stats_add(&after_w, fitting.after_w[fitting.count] = levels_w[1]);
        usable[fitting.count++] = *edge;
        dwell_s = fmin(dwell_s, span_seconds(edge->after));
    }
    struct transition transition = {measurement_of_stats(&before_w), measurement_of_stats(&after_w),
                                    measurement_within(NAN, NAN), measurement_within(NAN, NAN)};
    fitting.step_w = after_w.mean - before_w.mean;
    for (size_t d = 0; d < DECAYS; d++)
        fitting.decays_s[d] =
            MIN_DECAY_S * pow(dwell_s / 3 / MIN_DECAY_S, (double)d / (DECAYS - 1));
    if (fitting.count > 1)
        fit_edges(&transition, &fitting, lag, lag_margin_s);
    free(usable);
    free(fitting.before_w);
    free(fitting.after_w);
    return transition;
}
