#include "energy/pooling/window_stats.h"

#include <math.h>

#define MIN_DIRECT_PERIODS 5.0

/* What one reading says about its interval of time, after moving it back by the sensor's lag. */
struct correction {
    double until_s;
    double ratio;  /* measured over modelled, for launches */
    double idle_w; /* for gaps */
};

struct corrections {
    VEC(struct correction) all; /* the last one never ends */
    size_t cursor;
};

/* The ratio's denominator leaves out the SM clock and the temperature. So the ratio passes their
 * effect, and whatever else the model missed, to the launches that ran at the time. */
static void make_corrections(struct corrections *corrections, const struct fit_problem *problem,
                             const struct fit *fit, double lag_s)
{
    double idle_w = fit ? fit->model.watts[IDLE_COLUMN] : 0;
    for (size_t i = 0; i < problem->readings.count; i++) {
        const struct observation *reading = &problem->readings.items[i];
        double dynamic_w = fit ? fit->dynamic_w[i] : 0;
        struct correction correction = {INFINITY, 1, reading->watts - dynamic_w};
        if (fit && reading->usable && idle_w + dynamic_w > 0) {
            correction.ratio = reading->watts / (idle_w + dynamic_w);
            correction.idle_w = idle_w * correction.ratio;
        }
        if (i + 1 < problem->readings.count)
            correction.until_s =
                (reading->stamp_s + reading[1].stamp_s - reading[1].span_s) / 2 - lag_s;
        VEC_PUSH(&corrections->all, correction);
    }
    if (!corrections->all.count)
        VEC_PUSH(
            &corrections->all,
            (struct correction){INFINITY, 1, fit ? idle_w : problem->prior.mean_w[IDLE_COLUMN]});
}

/* The mean correction over a span. Calls must come in order of `from_s`. */
static struct correction mean_correction(struct corrections *corrections, double from_s,
                                         double until_s)
{
    while (corrections->all.items[corrections->cursor].until_s <= from_s)
        corrections->cursor++;
    const struct correction *correction = &corrections->all.items[corrections->cursor];
    if (correction->until_s >= until_s)
        return *correction;
    struct correction mean = {0};
    for (double t_s = from_s; t_s < until_s; correction++) {
        double share = (MIN(correction->until_s, until_s) - t_s) / (until_s - from_s);
        if (share <= 0)
            continue;
        mean.ratio += share * correction->ratio;
        mean.idle_w += share * correction->idle_w;
        t_s = correction->until_s;
    }
    return mean;
}

static double accounted_s(const struct window *window, int64_t t_ns)
{
    return window_time_s(window, CLAMP(t_ns, window->begin_ns, window->end_ns));
}

static void sum_gaps(struct window_stats *stats, const struct window *window,
                     struct corrections *corrections, double others_w)
{
    corrections->cursor = 0;
    VEC_EACH (gap, &window->gaps) {
        double from_s = accounted_s(window, gap->start_ns),
               until_s = accounted_s(window, gap->end_ns);
        enum device_state state = window_state(window, gap->start_ns);
        struct correction mean = mean_correction(corrections, from_s, until_s);
        double watts = mean.idle_w + (state == STATE_SHARED ? others_w * mean.ratio : 0);
        stats->idle_joules[state] += watts * (until_s - from_s);
        stats->idle_seconds[state] += until_s - from_s;
    }
}

static void emit_gaps(const struct window *window, const struct corrections *corrections)
{
    const struct correction *correction = corrections->all.items;
    const struct launch *next = window->launches, *end = next + window->launch_count;
    VEC_EACH (gap, &window->gaps) {
        while (next < end && next->start_ns < gap->end_ns)
            next++;
        struct idle_piece piece = {.end_ns = MAX(gap->start_ns, window->begin_ns),
                                   .state = window_state(window, gap->start_ns)};
        if (next < end && next->queued_ns)
            piece.next = (struct payer){next->account, next->start_ns - next->queued_ns};
        for (int64_t until_ns = MIN(gap->end_ns, window->end_ns); piece.end_ns < until_ns;) {
            piece.start_ns = piece.end_ns;
            while (correction->until_s <= window_time_s(window, piece.start_ns))
                correction++;
            piece.end_ns = correction->until_s >= window_time_s(window, until_ns)
                               ? until_ns
                               : CLAMP(window->begin_ns + s_to_ns(correction->until_s),
                                       piece.start_ns + 1, until_ns);
            piece.watts = fmax(correction->idle_w, 0);
            window->config->on_idle(window->config->context, &piece);
        }
    }
}

static void sum_launches(struct window_stats *stats, const struct window *window,
                         const double *watts, struct corrections *corrections)
{
    corrections->cursor = 0;
    for (const struct launch *launch = window->launches;
         launch < window->launches + window->launch_count; launch++) {
        double from_s = accounted_s(window, launch->start_ns);
        double until_s = accounted_s(window, launch->end_ns);
        if (until_s <= from_s)
            continue;
        struct cell_stats *cell = &stats->cells.items[launch->cell];
        double ratio = mean_correction(corrections, from_s, until_s).ratio;
        double work_s = launch->height * (until_s - from_s);
        double others_s = launch_others_share(window, launch) * launch->own_s;
        double own_s = launch->own_s - others_s;
        cell->work_s += work_s;
        cell->own_s += own_s;
        cell->busy_s += until_s - from_s;
        cell->waited_s += launch->preempted ? until_s - from_s - work_s : 0;
        cell->launches++;
        cell->overlapped_s += launch->device_share > MIN_SHARE_ALONE ? 0 : work_s;
        cell->fixed_order_s += launch->fixed_order ? work_s : 0;
        cell->extra_j += (ratio - 1) * (work_s * watts[cell->column] + own_s * watts[IDLE_COLUMN]);
        if (window_state(window, launch->start_ns) == STATE_SHARED)
            cell->shared_s += own_s;
        stats->idle_seconds[STATE_SHARED] += others_s;
        stats->idle_joules[STATE_SHARED] +=
            others_s * ratio * (watts[IDLE_COLUMN] + watts[CLASS_OTHERS]);
    }
}

static bool has_enough_readings(const struct fit_problem *problem, double from_s, double until_s)
{
    double usable = 0;
    VEC_EACH (reading, &problem->readings)
        usable += reading->usable && reading->stamp_s >= from_s && reading->stamp_s <= until_s;
    /* Polled power is logged only when it changes, so a steady run may have few readings. */
    return usable >= fmin(0.5 * (until_s - from_s) / problem->period_s - 1, until_s - from_s + 2);
}

/* Sets `direct_s`. A run is consecutive launches of one kernel, with almost no gaps or overlap. */
static void find_direct_runs(struct window_stats *stats, const struct window *window,
                             const struct fit_problem *problem, double lag_s)
{
    int64_t max_gap_ns = s_to_ns(window->config->period_s / 20);
    int64_t min_run_ns = s_to_ns(MIN_DIRECT_PERIODS * window->config->period_s + 2 * lag_s);
    const struct launch *end = window->launches + window->launch_count;
    for (const struct launch *first = window->launches, *after; first < end; first = after) {
        uint32_t kernel = stats->cells.items[first->cell].kernel;
        int64_t until_ns = first->end_ns;
        double own_s = first->own_s;
        for (after = first + 1; after < end && stats->cells.items[after->cell].kernel == kernel &&
                                after->start_ns - until_ns < max_gap_ns;
             after++) {
            until_ns = MAX(until_ns, after->end_ns);
            own_s += after->own_s;
        }
        if (until_ns - first->start_ns < min_run_ns)
            continue;
        double from_s = accounted_s(window, first->start_ns),
               until_s = accounted_s(window, until_ns);
        if (own_s < 0.85 * (until_s - from_s) || !has_enough_readings(problem, from_s, until_s))
            continue;
        for (const struct launch *launch = first; launch < after; launch++)
            stats->cells.items[launch->cell].direct_s += launch->own_s;
    }
}

void window_stats_make(struct window_stats *stats, const struct window *window,
                       const struct classes *classes, const struct fit_problem *problem,
                       const struct fit *fit, double lag_s)
{
    *stats = (struct window_stats){.median_mhz = problem->median_mhz};
    struct corrections corrections = {0};
    make_corrections(&corrections, problem, fit, lag_s);
    sum_gaps(stats, window, &corrections, fit ? fit->model.watts[CLASS_OTHERS] : 0);
    if (window->config->on_idle)
        emit_gaps(window, &corrections);
    if (fit) {
        VEC_EACH (cell, &window->cells)
            VEC_PUSH(&stats->cells,
                     (struct cell_stats){.kernel = classes->unknowns.items[cell->class].kernel,
                                         .account = cell->account,
                                         .column = cell->column});
        sum_launches(stats, window, fit->model.watts, &corrections);
        find_direct_runs(stats, window, problem, lag_s);
        stats->locked = fit->model.response.clock_hz > 0;
        stats->column_count = window->column_count;
        memcpy(stats->column_class, window->column_class, sizeof stats->column_class);
        stats->likelihood = likelihood_of(fit);
    }
    VEC_FREE(&corrections.all);
}

void window_stats_free(struct window_stats *stats)
{
    VEC_FREE(&stats->cells);
    free(stats->likelihood.information);
    free(stats->likelihood.information_vector);
}
