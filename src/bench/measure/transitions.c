/* The switches between idle, memory-bound and compute-bound power. */
#include <math.h>

#include "bench/measure/edges.h"
#include "bench/measure/trials.h"
#include "bench/play/players.h"
#include "bench/results/page.h"

/* In reading periods: the fits share errors of the stamps, and of the model's shape. */
#define LEAST_DOUBT 0.05
#define LEAST_DWELL_LAGS 8
#define LEAST_STEP_SHARE 0.05 /* of the higher level */
#define PLOTTED_LAGS 10

typedef VEC(struct edge) edge_vec;

struct lag_finding {
    struct lag lag;
    double doubt_s;
};

/* One fit to all the pulses, and the spread of the fits to each trial of them. */
static bool calibrate_lag(struct lag_finding *found, const struct study *study)
{
    const struct board *board = study->board;
    span_vec pulses = pulses_find(&study->capture, &study->journal);
    struct spread lags_s = {0};
    struct lag_fit fit;
    VEC_EACH (trial, &study->journal.trials)
        if (text_equal(trial->name, PULSES_TRIAL) &&
            lag_fit(&fit, &pulses, &board->watts, trial_span(trial), true))
            spread_add(&lags_s, lag_mean_s(&fit.lag));
    bool known = lags_s.count > 1 &&
                 lag_fit(&fit, &pulses, &board->watts,
                         (struct span){pulses.items->from_ns, VEC_LAST(&pulses)->until_ns}, true);
    if (known)
        *found = (struct lag_finding){fit.lag, hypot(figure_margin(figure_of_spread(&lags_s)),
                                                     LEAST_DOUBT * board->period_s)};
    VEC_FREE(&pulses);
    return known;
}

/* A dwell of work begins with its first launch, and a rest with the end of the last. */
static struct edge edge_between(const struct study *study, const struct trial *before)
{
    struct edge edge = {trial_span(before), trial_span(before + 1)};
    span_vec ended = capture_launches(&study->capture, edge.before);
    span_vec begun = capture_launches(&study->capture, edge.after);
    if (ended.count)
        edge.before.until_ns = edge.after.from_ns = VEC_LAST(&ended)->until_ns;
    if (begun.count)
        edge.after = (struct span){begun.items->from_ns, VEC_LAST(&begun)->until_ns};
    return edge;
}

static edge_vec find_edges(const struct study *study, enum load from, enum load to)
{
    edge_vec edges = {0};
    const struct trial *trials = study->journal.trials.items;
    for (size_t i = 1; i < study->journal.trials.count; i++)
        if (text_equal(trials[i - 1].name, load_names[from]) &&
            text_equal(trials[i].name, load_names[to]))
            VEC_PUSH(&edges, edge_between(study, &trials[i - 1]));
    return edges;
}

static void draw(struct chart *chart, const struct study *study, const char *name,
                 const edge_vec *edges, const struct transition *transition, const struct lag *lag)
{
    const int line_points = 200;
    const reading_vec *watts = &study->board->watts;
    double until_s =
        fmin(fmax(PLOTTED_LAGS * lag_mean_s(lag), study->plan->trial_s / 2), study->plan->trial_s);
    double from_s = -until_s / 8;
    size_t colour = chart->curves.count / 2;
    struct curve *dots = chart_add_curve(chart, name, colour, true);
    VEC_EACH (edge, edges) {
        int64_t at_ns = edge->after.from_ns;
        for (size_t i = series_find(watts, at_ns + s_to_ns(from_s));
             i < series_find(watts, at_ns + s_to_ns(until_s)); i++)
            VEC_PUSH(&dots->points, (struct point){1e3 * ns_to_s(watts->items[i].t_ns - at_ns),
                                                   watts->items[i].value});
    }
    struct curve *line = chart_add_curve(chart, NULL, colour, false);
    double before_w = transition->before_w.value, step_w = transition->after_w.value - before_w;
    for (int i = 0; i <= line_points; i++) {
        double t_s = from_s + (until_s - from_s) * i / line_points;
        VEC_PUSH(&line->points,
                 (struct point){1e3 * t_s, before_w + step_w * lag_of_step(lag, t_s)});
    }
}

static void add_transition(struct study *study, const char *name, const edge_vec *edges,
                           const struct transition *transition)
{
    double before_w = transition->before_w.value, after_w = transition->after_w.value;
    study_add(study, name, "watts_before", "W", transition->before_w);
    study_add(study, name, "watts_after", "W", transition->after_w);
    bool is_step = fabs(after_w - before_w) > LEAST_STEP_SHARE * fmax(before_w, after_w);
    struct figure settling_s = is_step ? transition->settling_s : figure_within(NAN, NAN);
    if (is_step)
        study_add(study, name, "settling_time", "s", settling_s);
    else
        study_note(study, "%s has no time, since its two levels are too close", name);
    study_add(study, name, "extra_joules", "J", transition->extra_j);
    struct spread throttled = {0};
    VEC_EACH (edge, edges)
        spread_add_known(&throttled,
                         series_level(&study->board->channels[CHANNEL_THROTTLE_BITS], edge->after));
    study_add(study, name, "throttled_share", "", figure_of_spread(&throttled));
    if (settling_s.low <= 0 || transition->extra_j.low * transition->extra_j.high <= 0)
        study_note(study, "'under' gives a bound, for what is below what this sensor can measure");
    if (settling_s.value > study->plan->trial_s / 2)
        study_note(study, "%s had not settled when its level was taken; lengthen --duration", name);
}

static void measure_all(struct study *study, const struct lag_finding *found)
{
    struct chart chart = {"Readings after a switch, and as lines those of a switch in no time",
                          "milliseconds", "watts"};
    for (enum load from = 0; from < LOAD_COUNT; from++)
        for (enum load to = 0; to < LOAD_COUNT; to++) {
            edge_vec edges = find_edges(study, from, to);
            if (edges.count > 1) {
                const char *name =
                    results_text(study->results, "%s to %s", load_names[from], load_names[to]);
                struct transition transition = transition_measure(
                    edges.items, edges.count, &study->board->watts, found->lag, found->doubt_s);
                add_transition(study, name, &edges, &transition);
                draw(&chart, study, name, &edges, &transition, &found->lag);
            }
            VEC_FREE(&edges);
        }
    if (!chart.curves.count)
        study_note(study, "a transition needs a --repeat of at least 2");
    study_plot(study, "steps", &chart);
}

void analyse_transitions(struct study *study)
{
    struct lag_finding found;
    series_restore_beat(&study->capture.boards.items->watts, study->board->period_s);
    if (!calibrate_lag(&found, study)) {
        study_note(study, "the sensor's lag could not be fitted, so nothing can be said; lengthen "
                          "--duration, and see `ergtrace bench sensor`");
    } else {
        struct figure lag_s = figure_within(lag_mean_s(&found.lag), found.doubt_s);
        study_add(study, "sensor", "lag", "s", lag_s);
        study_note(study, "the sensor's own lag of %s %s is taken out",
                   format_quantity(lag_s.value, "s").text, format_relative_margin(lag_s).text);
        if (LEAST_DWELL_LAGS * lag_s.value <= study->plan->trial_s)
            measure_all(study, &found);
        else
            study_note(study,
                       "that is too slow for levels to be read; give a --duration of at least %s",
                       format_seconds(LEAST_DWELL_LAGS * lag_s.high).text);
    }
    trials_note_neighbours(study);
    study_keep_readings(study, &(struct chart){0});
}
