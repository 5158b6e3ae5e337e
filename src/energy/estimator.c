/* Cuts the stream into windows, and takes each through these stages:
 *
 *   window/overlap.c          finds each launch's share of the device, and the gaps
 *   window/launch_classes.c   sorts launches into classes, and gives the largest a column each
 *   window/class_budget.c     limits the classes by fine duration
 *   window/problem_builder.c  builds the regression problem from the launches and readings
 *   model_select.c            chooses the sensor's response (model/) and clock (clock/), and fits
 *   window_fit.c              fits again for unseen idle power (refit/) or regions (origins/)
 *   window_stats/             reduces the window to its sums and its likelihood
 *   pooling/prior_choice.c    tests the priors from shape and from bursts against many windows
 *   pooling/pool.c            solves those windows together, and writes the ledger
 *   pooling/history.c         optionally hands their evidence on to a later run */
#include "energy/estimator.h"

#include <math.h>

#include "energy/fit_history.h"
#include "energy/matrix.h"
#include "energy/model_select.h"
#include "energy/pooling/pool_flush.h"
#include "energy/window/overlap.h"
#include "energy/window_fit.h"

/* In reading periods. */
#define WINDOW_PERIODS 1024
#define MARGIN_PERIODS 16
#define MAX_LAUNCHES 3000000       /* a window with more is cut short, to bound memory */
#define MIN_SUBSTANTIAL_WORK_S 0.5 /* less is a program's set-up */

struct estimator {
    struct estimator_config config;
    int64_t window_ns, margin_ns;
    VEC(struct launch) launches;
    size_t sorted_count;
    int64_t earliest_start_ns;
    reading_vec readings, conditions[CONDITION_COUNT];

    int64_t done_until_ns;     /* launches and gaps are accounted for up to here */
    int64_t measured_until_ns; /* the same for readings; later by the sensor's lag */
    double lag_s, idle_w;
    bool has_seen_idle;
    struct classes classes;
    struct sensor_state sensor;
    struct pool pool;
    struct device_fit result;
    int64_t reported_readings; /* of the window whose response is in the result */
};

static void resume(struct estimator *estimator, const struct fit_history *history)
{
    estimator->sensor = history->sensor;
    estimator->idle_w = history->idle_w;
    estimator->has_seen_idle = history->has_seen_idle;
    if (estimator->config.is_quick) {
        estimator->sensor.response = history->last_response;
        estimator->sensor.is_fixed = true;
    }
}

static void remember(const struct estimator *estimator, const struct response *response,
                     const struct window_stats *stats)
{
    struct fit_history *history = estimator->config.history;
    if (!history || estimator->config.is_quick)
        return;
    history->sensor = estimator->sensor;
    history->last_response = *response;
    history->idle_w = estimator->idle_w;
    history->has_seen_idle = estimator->has_seen_idle;
    VEC_EACH (cell, &stats->cells)
        history->work_s += cell->work_s;
    if (!history->work_began_ns && history->work_s > MIN_SUBSTANTIAL_WORK_S)
        history->work_began_ns = estimator->done_until_ns;
}

struct estimator *estimator_create(const struct estimator_config *config)
{
    struct estimator *estimator = new_array(1, sizeof *estimator);
    estimator->config = *config;
    estimator->window_ns = s_to_ns(fmin(WINDOW_PERIODS * config->period_s, 1e8));
    estimator->margin_ns = s_to_ns(fmin(MARGIN_PERIODS * config->period_s, 1e7));
    estimator->done_until_ns = estimator->measured_until_ns = config->begin_ns;
    estimator->earliest_start_ns = TIME_MAX_NS;
    VEC_RESERVE(&estimator->launches, 1); /* windows point into it, and NULL + 0 is undefined */
    classes_init(&estimator->classes);
    sensor_state_init(&estimator->sensor, &config->expected, config->period_s);
    const struct fit_history *history = config->history;
    estimator->config.is_quick &= history && history->class_count;
    if (history && history->class_count)
        resume(estimator, history);
    return estimator;
}

void estimator_free(struct estimator *estimator)
{
    VEC_FREE(&estimator->launches);
    VEC_FREE(&estimator->readings);
    for (size_t condition = 0; condition < CONDITION_COUNT; condition++)
        VEC_FREE(&estimator->conditions[condition]);
    classes_free(&estimator->classes);
    pool_clear(&estimator->pool);
    free(estimator);
}

void estimator_set_origins(struct estimator *estimator, const struct origin_tree *origins)
{
    estimator->config.origins = origins;
}

uint32_t estimator_add_shape(struct estimator *estimator, const struct shape *shape)
{
    VEC_PUSH(&estimator->classes.shapes, (struct shape_history){*shape, .window_ns = TIME_MIN_NS});
    return (uint32_t)estimator->classes.shapes.count - 1;
}

void estimator_add_launch(struct estimator *estimator, uint32_t shape, int64_t start_ns,
                          int64_t end_ns, struct payer payer)
{
    if (end_ns <= estimator->done_until_ns - estimator->margin_ns ||
        start_ns >= estimator->config.end_ns + estimator->margin_ns)
        return;
    if (estimator->sorted_count == estimator->launches.count &&
        (!estimator->sorted_count || VEC_LAST(&estimator->launches)->start_ns <= start_ns))
        estimator->sorted_count++;
    int64_t queued_ns = payer.issued_ns ? CLAMP(start_ns - payer.issued_ns, 0, UINT32_MAX) : 0;
    VEC_PUSH(&estimator->launches, (struct launch){start_ns, end_ns, shape, payer.account,
                                                   payer.origin, (uint32_t)queued_ns});
    estimator->earliest_start_ns = MIN(estimator->earliest_start_ns, start_ns);
}

/* Keeps one reading at or before a time, and all after it. */
static void drop_before(reading_vec *series, int64_t t_ns)
{
    size_t stale = 0;
    while (stale + 1 < series->count && series->items[stale + 1].t_ns <= t_ns)
        stale++;
    VEC_DROP_FRONT(series, stale);
}

static void append(const struct estimator *estimator, reading_vec *series, struct reading reading)
{
    if (series->count && VEC_LAST(series)->t_ns >= estimator->config.end_ns + estimator->margin_ns)
        return;
    if (reading.t_ns <= estimator->done_until_ns - estimator->margin_ns)
        series->count = 0;
    VEC_PUSH(series, reading);
}

void estimator_add_reading(struct estimator *estimator, struct reading reading)
{
    append(estimator, &estimator->readings, reading);
}

void estimator_add_condition(struct estimator *estimator, enum condition condition,
                             struct reading reading)
{
    append(estimator, &estimator->conditions[condition], reading);
}

static int compare_launches(const void *left, const void *right)
{
    const struct launch *a = left, *b = right;
    return a->start_ns != b->start_ns ? COMPARE(a->start_ns, b->start_ns)
                                      : COMPARE(a->end_ns, b->end_ns);
}

static void sort_launches(struct estimator *estimator)
{
    if (estimator->sorted_count < estimator->launches.count)
        VEC_SORT(&estimator->launches, compare_launches);
    estimator->sorted_count = estimator->launches.count;
}

static void drop_until(struct estimator *estimator, int64_t t_ns)
{
    size_t kept = 0;
    VEC_EACH (launch, &estimator->launches)
        if (launch->end_ns > t_ns)
            estimator->launches.items[kept++] = *launch;
    estimator->sorted_count = estimator->launches.count = kept;
    estimator->earliest_start_ns = kept ? estimator->launches.items[0].start_ns : TIME_MAX_NS;
    drop_before(&estimator->readings, t_ns);
    for (size_t condition = 0; condition < CONDITION_COUNT; condition++)
        drop_before(&estimator->conditions[condition], t_ns);
}

/* The measured energy up to a window's end. Boundaries between windows are moved later by the
 * sensor's lag. The recording's two ends are not, so the windows add up to exactly its measured
 * energy. */
static double next_measured_joules(struct estimator *estimator, int64_t end_ns)
{
    const struct estimator_config *config = &estimator->config;
    int64_t from_ns = estimator->measured_until_ns, until_ns = config->end_ns;
    if (end_ns < config->end_ns)
        until_ns = CLAMP(end_ns + s_to_ns(estimator->lag_s), from_ns, config->end_ns);
    estimator->measured_until_ns = until_ns;
    double joules = 0;
    const struct reading *readings = estimator->readings.items;
    for (size_t i = 1; i < estimator->readings.count; i++)
        joules +=
            joules_between(config->reading_kind, readings[i - 1], readings[i], from_ns, until_ns);
    return joules;
}

static void report_fit(struct estimator *estimator, const struct window *window,
                       const struct fit *fit)
{
    const struct fit_problem *problem = fit->problem;
    double *errors_w = new_array(problem->readings.count, sizeof *errors_w);
    int64_t count = 0;
    for (size_t i = 0; i < problem->readings.count; i++) {
        const struct observation *reading = &problem->readings.items[i];
        if (!reading->usable)
            continue;
        errors_w[count++] = fabs(fit->residuals[i].watts);
        if (estimator->config.on_fitted)
            estimator->config.on_fitted(estimator->config.context,
                                        window->begin_ns + s_to_ns(reading->stamp_s),
                                        reading->watts, reading->watts - fit->residuals[i].watts);
    }
    struct device_fit *result = &estimator->result;
    const struct response *response = &fit->model.response;
    result->fitted_readings += count;
    if (count > estimator->reported_readings) {
        estimator->reported_readings = count;
        result->box = response->kind == RESPONSE_BOX;
        result->smoothing_s = exp(response->parameter[LOG_SMOOTHING]);
        result->delay_s = response->parameter[DELAY];
        result->residual_w = vector_quantile(errors_w, (size_t)count, 0.5);
    }
    if (estimator->sensor.has_locked) {
        result->clock_hz = estimator->sensor.clock_hz;
        result->aperture_s = exp(estimator->sensor.log_aperture);
    }
    free(errors_w);
}

static void note_assumed_idle(struct estimator *estimator, const struct window_stats *stats,
                              bool assumed)
{
    estimator->has_seen_idle |= !assumed;
    double *seconds = &estimator->result.assumed_idle_s;
    *seconds = estimator->has_seen_idle ? 0
                                        : *seconds + stats->idle_seconds[STATE_UNKNOWN] +
                                              stats->idle_seconds[STATE_CONTEXT];
}

static void flush_pool(struct estimator *estimator)
{
    pool_flush(&estimator->pool, &estimator->classes, &estimator->config, estimator->idle_w,
               &estimator->result);
}

static void process_window(struct estimator *estimator, int64_t end_ns)
{
    struct window window = {.config = &estimator->config,
                            .begin_ns = estimator->done_until_ns,
                            .end_ns = end_ns,
                            .first_ns = estimator->done_until_ns - estimator->margin_ns,
                            .last_ns = end_ns + estimator->margin_ns,
                            .launches = estimator->launches.items,
                            .readings = &estimator->readings,
                            .conditions = estimator->conditions};
    while (window.launch_count < estimator->launches.count &&
           window.launches[window.launch_count].start_ns < window.last_ns)
        window.launch_count++;
    overlap_resolve(&window, &estimator->classes);
    classes_assign(&estimator->classes, &window);
    struct window_fit fitted;
    window_fit_make(&fitted, &window, &estimator->sensor, &estimator->idle_w);
    if (window.launch_count) {
        estimator->lag_s = response_lag_s(&fitted.fit.model.response);
        report_fit(estimator, &window, &fitted.fit);
    }
    struct window_stats stats;
    window_stats_make(&stats, &window, &estimator->classes, &fitted, estimator->lag_s);
    for (size_t i = 0; window.cell_errors && i < window.cells.count; i++)
        ledger_add_error(estimator->config.ledger, window.cells.items[i].account,
                         &window.cell_errors[i], stats.cells.items[i].work_s);
    if (window.launch_count) {
        note_assumed_idle(estimator, &stats, fitted.idle_assumed);
        remember(estimator, &fitted.fit.model.response, &stats);
    }
    stats.measured_j = next_measured_joules(estimator, end_ns);
    if (pool_add(&estimator->pool, &stats))
        flush_pool(estimator);

    window_fit_free(&fitted);
    free(window.cell_errors);
    VEC_FREE(&window.gaps);
    VEC_FREE(&window.pieces);
    VEC_FREE(&window.cells);
    estimator->done_until_ns = end_ns;
    drop_until(estimator, end_ns - estimator->margin_ns);
}

static int64_t next_reading_ns(const struct estimator *estimator, int64_t known_until_ns)
{
    VEC_EACH (reading, &estimator->readings)
        if (reading->t_ns > estimator->done_until_ns)
            return reading->t_ns;
    return known_until_ns;
}

/* A stretch without launches is a window of its own, so that the next window begins with launches.
 * A long stretch without readings is one window too: one wrong timestamp in a log can make it years
 * long. The last window absorbs a remainder that would be too short to fit. */
static int64_t next_window_end_ns(const struct estimator *estimator, int64_t known_until_ns)
{
    int64_t begin_ns = estimator->done_until_ns, end_ns = estimator->config.end_ns;
    int64_t quiet_until_ns =
        MIN(estimator->earliest_start_ns, known_until_ns) - estimator->margin_ns;
    if (quiet_until_ns >= end_ns)
        return end_ns;
    bool launch_ends_quiet = estimator->earliest_start_ns <= known_until_ns;
    if (quiet_until_ns - begin_ns >
        (launch_ends_quiet ? 4 * estimator->margin_ns : estimator->window_ns))
        return quiet_until_ns;
    int64_t unread_until_ns =
        MIN(next_reading_ns(estimator, known_until_ns) - 2 * estimator->margin_ns, end_ns);
    if (unread_until_ns - begin_ns > 2 * estimator->window_ns)
        return unread_until_ns;
    return end_ns - begin_ns < estimator->window_ns * 3 / 2 ? end_ns
                                                            : begin_ns + estimator->window_ns;
}

void estimator_advance(struct estimator *estimator, int64_t complete_until_ns)
{
    /* A gap in the readings can be interpolated only when the reading after it has arrived. */
    if (complete_until_ns < TIME_MAX_NS)
        complete_until_ns =
            MIN(complete_until_ns,
                estimator->readings.count ? VEC_LAST(&estimator->readings)->t_ns : 0);
    while (estimator->done_until_ns < estimator->config.end_ns) {
        int64_t end_ns = next_window_end_ns(estimator, complete_until_ns);
        int64_t possible_ns = complete_until_ns - estimator->margin_ns;
        if (end_ns > possible_ns && estimator->launches.count > MAX_LAUNCHES &&
            possible_ns > estimator->done_until_ns + estimator->margin_ns)
            end_ns = possible_ns;
        if (end_ns > possible_ns && complete_until_ns < TIME_MAX_NS)
            return;
        sort_launches(estimator);
        process_window(estimator, end_ns);
    }
}

struct device_fit estimator_finish(struct estimator *estimator)
{
    estimator_advance(estimator, TIME_MAX_NS);
    flush_pool(estimator);
    return estimator->result;
}
