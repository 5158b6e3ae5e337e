#include "energy/window/problem_builder.h"

#include <math.h>

#include "energy/clock/dejitter.h"
#include "energy/matrix.h"

/* In reading periods. A reading farther from any launch shows only idle power, whose slow changes
 * of state would bias the fit. It is not fitted, and its energy counts as measured. */
#define NEAR_BEFORE 3.0
#define NEAR_AFTER 14.0
#define LONGEST_MEMORY 12.0    /* of a sensor */
#define MIN_SPARE_READINGS 100 /* a window with fewer cannot spare its first ones */
#define MAX_LOG_CLOCK_RATIO 0.6
#define MAX_IDLE_SHARE 0.25 /* of the power limit */

static void add_pulse(struct fit_problem *problem, const struct window *window, int64_t start_ns,
                      int64_t end_ns, float height, uint32_t column)
{
    VEC_PUSH(&problem->pulses, (struct pulse){window_time_s(window, start_ns),
                                              window_time_s(window, end_ns), height, column});
}

/* The pulses before `middle` are in order, and so are those from it on. */
static void merge_pulses(struct fit_problem *problem, size_t middle)
{
    struct pulse *all = problem->pulses.items;
    size_t left = problem->pulses.count - middle;
    if (!left)
        return;
    struct pulse *added = copy_array(all + middle, left, sizeof *added);
    while (left) {
        struct pulse *to = &all[middle + left - 1];
        bool is_ours = middle && all[middle - 1].start_s > added[left - 1].start_s;
        *to = is_ours ? all[--middle] : added[--left];
    }
    free(added);
}

static void add_launch_pulses(struct fit_problem *problem, const struct window *window)
{
    size_t fixed_order = 0;
    VEC_RESERVE(&problem->pulses, window->launch_count);
    for (const struct launch *launch = window->launches;
         launch < window->launches + window->launch_count; launch++) {
        fixed_order += launch->fixed_order;
        const struct cell *cell = &window->cells.items[launch->cell];
        if (!launch->is_cut)
            add_pulse(problem, window, launch->start_ns, launch->end_ns,
                      launch->height * (float)cell->column_scale, cell->column);
    }
    size_t whole = problem->pulses.count;
    VEC_EACH (piece, &window->pieces) {
        const struct launch *launch = &window->launches[piece->launch];
        const struct cell *cell = &window->cells.items[launch->cell];
        add_pulse(problem, window, piece->start_ns, piece->end_ns,
                  piece->weight * launch->height * (float)cell->column_scale, cell->column);
    }
    merge_pulses(problem, whole);
    problem->fixed_order = fixed_order > window->launch_count / 3;
}

/* Another process runs in our gaps, and in the time by which it stretches our launches. */
static void add_others_pulses(struct fit_problem *problem, const struct window *window)
{
    size_t ours = problem->pulses.count;
    VEC_EACH (gap, &window->gaps)
        if (window_state(window, gap->start_ns) == STATE_SHARED)
            add_pulse(problem, window, gap->start_ns, gap->end_ns, 1, CLASS_OTHERS);
    merge_pulses(problem, ours);
    size_t with_gaps = problem->pulses.count;
    for (const struct launch *launch = window->launches;
         launch < window->launches + window->launch_count; launch++)
        if (launch_others_share(window, launch) > 0)
            add_pulse(problem, window, launch->start_ns, launch->end_ns,
                      launch_others_share(window, launch), CLASS_OTHERS);
    problem->shared = problem->pulses.count > ours;
    merge_pulses(problem, with_gaps);
}

/* Whether a reading, or a counter's step, stands in for the readings that a gap lacks. A step that
 * the counter really took is only a long one. */
static bool is_stand_in(const struct estimator_config *config, struct span read)
{
    size_t next = reading_gaps_search(&config->gaps, read.from_ns);
    const struct reading_gap *gap = next < config->gaps.count ? &config->gaps.items[next] : NULL;
    return gap && gap->span.from_ns < read.until_ns &&
           (config->reading_kind == READING_WATTS || gap->cover == GAP_INTERPOLATED);
}

static void add_readings(struct fit_problem *problem, const struct window *window)
{
    bool counter = window->config->reading_kind == READING_JOULES;
    for (size_t i = counter; i < window->readings->count; i++) {
        const struct reading *reading = &window->readings->items[i];
        if (reading->t_ns < window->first_ns || reading->t_ns > window->last_ns)
            continue;
        struct span read = {counter ? reading[-1].t_ns : reading->t_ns, reading->t_ns};
        if (is_stand_in(window->config, read))
            continue;
        struct observation observation = {.stamp_s = window_time_s(window, reading->t_ns),
                                          .watts = reading->value};
        if (counter) {
            observation.span_s = ns_to_s(reading->t_ns - reading[-1].t_ns);
            observation.watts = (reading->value - reading[-1].value) / observation.span_s;
        }
        VEC_PUSH(&problem->readings, observation);
    }
}

static bool is_traced(const struct window *window, double from_s, double until_s)
{
    size_t last = window_state_index(window, window->begin_ns + s_to_ns(until_s));
    for (size_t i = window_state_index(window, window->begin_ns + s_to_ns(from_s)); i <= last; i++)
        if (window->config->states[i].state == STATE_UNTRACED ||
            window->config->states[i].state == STATE_NO_CONTEXT)
            return false;
    return true;
}

/* The time before which readings may still show work from before the recording. A slow sensor
 * remembers it for long, and would then seem to fit worse than a fast one. */
static double unknown_past_until_s(const struct fit_problem *problem)
{
    if (problem->readings.count < MIN_SPARE_READINGS || !problem->pulses.count)
        return -INFINITY;
    double first_s = problem->readings.items[0].stamp_s;
    bool starts_at_work = problem->pulses.items[0].start_s < first_s + problem->period_s;
    return starts_at_work ? first_s + LONGEST_MEMORY * problem->period_s : -INFINITY;
}

/* Readings in the margins are not usable, because the neighbouring windows fit them. */
static void mark_usable(struct fit_problem *problem, const struct window *window)
{
    size_t next = 0;
    double busy_until_s = -INFINITY, period_s = problem->period_s;
    double known_from_s = fmax(unknown_past_until_s(problem), 0);
    double last_s = window->end_ns == window->config->end_ns
                        ? problem->last_s
                        : window_time_s(window, window->end_ns);
    VEC_EACH (reading, &problem->readings) {
        double t_s = reading->stamp_s;
        for (; next < problem->pulses.count &&
               problem->pulses.items[next].start_s < t_s + NEAR_BEFORE * period_s;
             next++)
            busy_until_s = MAX(busy_until_s, problem->pulses.items[next].end_s);
        reading->usable = t_s > known_from_s && t_s <= last_s &&
                          t_s - reading->span_s > problem->first_s &&
                          t_s < busy_until_s + NEAR_AFTER * period_s &&
                          is_traced(window, t_s - reading->span_s - 4 * period_s, t_s);
    }
}

/* The value that held half a period before each reading, or NaN. */
static double *condition_at_readings(const struct fit_problem *problem, const struct window *window,
                                     enum condition condition)
{
    const reading_vec *series = &window->conditions[condition];
    double *values = new_array(problem->readings.count, sizeof *values);
    size_t at = 0;
    for (size_t i = 0; i < problem->readings.count; i++) {
        int64_t t_ns =
            window->begin_ns + s_to_ns(problem->readings.items[i].stamp_s - problem->period_s / 2);
        while (at + 1 < series->count && series->items[at + 1].t_ns <= t_ns)
            at++;
        values[i] = series->count ? series->items[at].value : NAN;
    }
    return values;
}

static double usable_quantile(const struct fit_problem *problem, const double *values,
                              double fraction)
{
    double *chosen = new_array(problem->readings.count, sizeof *chosen);
    size_t count = 0;
    for (size_t i = 0; i < problem->readings.count; i++)
        if (problem->readings.items[i].usable && !isnan(values[i]))
            chosen[count++] = values[i];
    double quantile = count ? vector_quantile(chosen, count, fraction) : NAN;
    free(chosen);
    return quantile;
}

static void add_conditions(struct fit_problem *problem, const struct window *window)
{
    double *clock_mhz = condition_at_readings(problem, window, CONDITION_CLOCK_MHZ);
    double *temperature_c = condition_at_readings(problem, window, CONDITION_TEMPERATURE_C);
    double median_mhz = usable_quantile(problem, clock_mhz, 0.5);
    problem->median_mhz = median_mhz > 0 ? median_mhz : 0;
    double median_c = usable_quantile(problem, temperature_c, 0.5);
    for (size_t i = 0; i < problem->readings.count; i++) {
        struct observation *reading = &problem->readings.items[i];
        if (median_mhz > 0 && clock_mhz[i] > 0)
            reading->log_clock_ratio =
                CLAMP(log(clock_mhz[i] / median_mhz), -MAX_LOG_CLOCK_RATIO, MAX_LOG_CLOCK_RATIO);
        if (!isnan(median_c))
            reading->temperature_offset_k = CLAMP(temperature_c[i] - median_c, -50, 50);
    }
    free(clock_mhz);
    free(temperature_c);
}

static void update_idle_guess(const struct fit_problem *problem, double *idle_w)
{
    double lowest_w = MAX_IDLE_SHARE * problem->limit_w;
    VEC_EACH (reading, &problem->readings)
        if (reading->usable)
            lowest_w = MIN(lowest_w, reading->watts);
    *idle_w = *idle_w > 0 ? MIN(*idle_w, lowest_w) : lowest_w;
}

void problem_build(struct fit_problem *problem, const struct window *window, double *idle_w)
{
    *problem = (struct fit_problem){.first_s = window_time_s(window, window->first_ns),
                                    .last_s = window_time_s(window, window->last_ns),
                                    .period_s = window->config->period_s,
                                    .limit_w = window->config->limit_w,
                                    .column_count = window->column_count};
    add_launch_pulses(problem, window);
    add_readings(problem, window);
    mark_usable(problem, window);
    add_others_pulses(problem, window);
    add_conditions(problem, window);
    dejitter_readings(problem);
    update_idle_guess(problem, idle_w);
    problem->prior = prior_make(window->unknowns, window->column_count, problem->limit_w, *idle_w);
}

void problem_set_pulses(struct fit_problem *problem, const struct window *window)
{
    problem->pulses.count = 0;
    problem->pulse_revision++;
    add_launch_pulses(problem, window);
    add_others_pulses(problem, window);
}

void problem_free(struct fit_problem *problem)
{
    VEC_FREE(&problem->readings);
    VEC_FREE(&problem->pulses);
    prior_free(&problem->prior);
}
