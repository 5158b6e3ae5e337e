#include "energy/billing.h"

#include <math.h>

#include "energy/matrix.h"

/* A combination of watts that the readings give no better than this (a share of the power limit) is
 * mostly model error, and must not add up to false knowledge over many windows. */
#define WEAKEST_TRUSTED 0.06
#define DIRECT_PERIODS 5.0

/* The readings as steps in time, moved back by the sensor's lag. */
struct step {
    double until_s;
    double ratio;  /* measured over modelled, for launches */
    double idle_w; /* for gaps */
};

struct steps {
    VEC(struct step) all; /* the last one never ends */
    size_t cursor;
};

/* The model here leaves out the clock and the temperature, so the ratio carries their effect to the
 * launches that ran at the time, along with whatever else the model missed. */
static void make_steps(struct steps *steps, const struct scene *scene, const struct fit *fit,
                       double lag_s)
{
    double idle_w = fit ? fit->model.watts[IDLE_COLUMN] : 0;
    for (size_t i = 0; i < scene->readings.count; i++) {
        const struct scene_reading *reading = &scene->readings.items[i];
        double dynamic_w = fit ? fit->dynamic_w[i] : 0;
        struct step step = {INFINITY, 1, reading->watts - dynamic_w};
        if (fit && reading->usable && idle_w + dynamic_w > 0) {
            step.ratio = reading->watts / (idle_w + dynamic_w);
            step.idle_w = idle_w * step.ratio;
        }
        if (i + 1 < scene->readings.count)
            step.until_s = (reading->stamp_s + reading[1].stamp_s - reading[1].span_s) / 2 - lag_s;
        VEC_PUSH(&steps->all, step);
    }
    if (!steps->all.count)
        VEC_PUSH(&steps->all,
                 (struct step){INFINITY, 1, fit ? idle_w : scene->prior.mean_w[IDLE_COLUMN]});
}

/* The mean over a span. Spans must be asked for in order of their start. */
static struct step steps_mean(struct steps *steps, double from_s, double until_s)
{
    while (steps->all.items[steps->cursor].until_s <= from_s)
        steps->cursor++;
    const struct step *step = &steps->all.items[steps->cursor];
    if (step->until_s >= until_s)
        return *step;
    struct step mean = {0};
    for (double t_s = from_s; t_s < until_s; step++) {
        double share = (MIN(step->until_s, until_s) - t_s) / (until_s - from_s);
        if (share <= 0)
            continue;
        mean.ratio += share * step->ratio;
        mean.idle_w += share * step->idle_w;
        t_s = step->until_s;
    }
    return mean;
}

static double accounted_s(const struct window *window, int64_t t_ns)
{
    return window_time_s(window, CLAMP(t_ns, window->begin_ns, window->end_ns));
}

static void bill_gaps(struct bill *bill, const struct window *window, struct steps *steps,
                      double others_w)
{
    steps->cursor = 0;
    VEC_EACH (gap, &window->gaps) {
        double from_s = accounted_s(window, gap->start_ns),
               until_s = accounted_s(window, gap->end_ns);
        enum device_state state = window_state(window, gap->start_ns);
        struct step mean = steps_mean(steps, from_s, until_s);
        double watts = mean.idle_w + (state == STATE_SHARED ? others_w * mean.ratio : 0);
        bill->idle_joules[state] += watts * (until_s - from_s);
        bill->idle_seconds[state] += until_s - from_s;
    }
}

static void tell_gaps(const struct window *window, const struct steps *steps)
{
    const struct step *step = steps->all.items;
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
            while (step->until_s <= window_time_s(window, piece.start_ns))
                step++;
            piece.end_ns = step->until_s >= window_time_s(window, until_ns)
                               ? until_ns
                               : CLAMP(window->begin_ns + s_to_ns(step->until_s),
                                       piece.start_ns + 1, until_ns);
            piece.watts = fmax(step->idle_w, 0);
            window->config->on_idle(window->config->context, &piece);
        }
    }
}

static void bill_launches(struct bill *bill, const struct window *window, const double *watts,
                          struct steps *steps)
{
    steps->cursor = 0;
    for (const struct launch *launch = window->launches;
         launch < window->launches + window->launch_count; launch++) {
        double from_s = accounted_s(window, launch->start_ns);
        double until_s = accounted_s(window, launch->end_ns);
        if (until_s <= from_s)
            continue;
        struct bill_item *item = &bill->items.items[launch->cell];
        double ratio = steps_mean(steps, from_s, until_s).ratio;
        double work_s = launch->height * (until_s - from_s);
        double others_s = launch_others_share(window, launch) * launch->own_s;
        double own_s = launch->own_s - others_s;
        item->work_s += work_s;
        item->own_s += own_s;
        item->busy_s += until_s - from_s;
        item->waited_s += launch->preempted ? until_s - from_s - work_s : 0;
        item->launches++;
        item->crowded_s += launch->crowding > CROWDING_ALONE ? 0 : work_s;
        item->routine_s += launch->routine ? work_s : 0;
        item->extra_j += (ratio - 1) * (work_s * watts[item->column] + own_s * watts[IDLE_COLUMN]);
        if (window_state(window, launch->start_ns) == STATE_SHARED)
            item->shared_s += own_s;
        bill->idle_seconds[STATE_SHARED] += others_s;
        bill->idle_joules[STATE_SHARED] +=
            others_s * ratio * (watts[IDLE_COLUMN] + watts[CLASS_OTHERS]);
    }
}

static bool is_well_read(const struct scene *scene, double from_s, double until_s)
{
    double usable = 0;
    VEC_EACH (reading, &scene->readings)
        usable += reading->usable && reading->stamp_s >= from_s && reading->stamp_s <= until_s;
    /* Polled power is logged only when it changes, so a steady run may have few readings. */
    return usable >= fmin(0.5 * (until_s - from_s) / scene->period_s - 1, until_s - from_s + 2);
}

/* A run is launches of one kernel with next to nothing beside or between them. */
static void find_direct_runs(struct bill *bill, const struct window *window,
                             const struct scene *scene, double lag_s)
{
    int64_t longest_gap_ns = s_to_ns(window->config->period_s / 20);
    int64_t shortest_run_ns = s_to_ns(DIRECT_PERIODS * window->config->period_s + 2 * lag_s);
    const struct launch *end = window->launches + window->launch_count;
    for (const struct launch *first = window->launches, *after; first < end; first = after) {
        uint32_t kernel = bill->items.items[first->cell].kernel;
        int64_t until_ns = first->end_ns;
        double own_s = first->own_s;
        for (after = first + 1; after < end && bill->items.items[after->cell].kernel == kernel &&
                                after->start_ns - until_ns < longest_gap_ns;
             after++) {
            until_ns = MAX(until_ns, after->end_ns);
            own_s += after->own_s;
        }
        if (until_ns - first->start_ns < shortest_run_ns)
            continue;
        double from_s = accounted_s(window, first->start_ns),
               until_s = accounted_s(window, until_ns);
        if (own_s < 0.85 * (until_s - from_s) || !is_well_read(scene, from_s, until_s))
            continue;
        for (const struct launch *launch = first; launch < after; launch++)
            bill->items.items[launch->cell].direct_s += launch->own_s;
    }
}

/* What is known of the columns whatever the response and the phase may be, less the prior. Also
 * gives how many columns' worth the readings decided. */
static double *marginal_information(const struct fit *fit, double *columns_fitted)
{
    size_t size = fit->free_count, columns = fit->scene->column_count, first = size - columns;
    double *covariance = copy_array(fit->precision, size * size, sizeof *covariance);
    matrix_invert(covariance, size);
    double *information = new_array(columns * columns, sizeof *information);
    for (size_t c = 0; c < columns; c++)
        memcpy(information + c * columns, covariance + (first + c) * size + first,
               columns * sizeof *information);
    free(covariance);
    *columns_fitted =
        (double)columns - vector_dot(information, fit->scene->prior.precision, columns * columns);
    matrix_invert(information, columns);
    for (size_t i = 0; i < columns * columns; i++)
        information[i] -= fit->scene->prior.precision[i];
    return information;
}

static void bill_evidence(struct bill *bill, const struct fit *fit)
{
    const struct scene *scene = fit->scene;
    size_t columns = scene->column_count;
    const double *watts = fit->model.watts;
    double columns_fitted, *information = marginal_information(fit, &columns_fitted);
    double trust = noise_trust(fit->residuals, scene->readings.count,
                               columns_fitted + (double)(fit->free_count - columns));
    double evidence[MOST_COLUMNS], off_w[MOST_COLUMNS];
    for (size_t c = 0; c < columns; c++)
        off_w[c] = watts[c] - scene->prior.mean_w[c];
    for (size_t c = 0; c < columns; c++)
        evidence[c] = vector_dot(information + c * columns, watts, columns) +
                      vector_dot(scene->prior.precision + c * columns, off_w, columns);

    /* H (H + t)^-1 keeps the directions that are well above the threshold t, and fades the rest. */
    double *damped = copy_array(information, columns * columns, sizeof *damped);
    for (size_t c = 0; c < columns; c++)
        damped[c * columns + c] += pow(WEAKEST_TRUSTED * scene->limit_w, -2);
    matrix_invert(damped, columns);
    double *filter = matrix_product(information, damped, columns, columns, columns);
    for (size_t i = 0; i < columns * columns; i++)
        filter[i] *= trust;
    bill->information = matrix_product(filter, information, columns, columns, columns);
    bill->evidence = matrix_product(filter, evidence, columns, columns, 1);
    free(information);
    free(damped);
    free(filter);
}

void bill_make(struct bill *bill, const struct window *window, const struct classes *classes,
               const struct scene *scene, const struct fit *fit, double lag_s)
{
    *bill = (struct bill){.usual_mhz = scene->usual_mhz};
    struct steps steps = {0};
    make_steps(&steps, scene, fit, lag_s);
    bill_gaps(bill, window, &steps, fit ? fit->model.watts[CLASS_OTHERS] : 0);
    if (window->config->on_idle)
        tell_gaps(window, &steps);
    if (fit) {
        VEC_EACH (cell, &window->cells)
            VEC_PUSH(&bill->items,
                     (struct bill_item){.kernel = classes->unknowns.items[cell->class].kernel,
                                        .account = cell->account,
                                        .column = cell->column});
        bill_launches(bill, window, fit->model.watts, &steps);
        find_direct_runs(bill, window, scene, lag_s);
        bill->locked = fit->model.response.clock_hz > 0;
        bill->column_count = window->column_count;
        memcpy(bill->column_class, window->column_class, sizeof bill->column_class);
        bill_evidence(bill, fit);
    }
    VEC_FREE(&steps.all);
}

void bill_free(struct bill *bill)
{
    VEC_FREE(&bill->items);
    free(bill->information);
    free(bill->evidence);
}
