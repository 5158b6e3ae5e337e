/* Characterises each power channel of a board. The best one is fitted by the estimator, which can
 * recover the converter's clock, and whose parameters `record --calibration` starts from. The
 * others are fitted by lag.c. */
#include <math.h>

#include "bench/analysis/analysers.h"
#include "bench/analysis/lag.h"
#include "bench/analysis/trials.h"
#include "bench/results/load_calibration.h"
#include "bench/workload/workloads.h"

#define PLOTTED_S 2.0
#define MAX_DISAGREEMENT 0.02

struct fit_stats {
    struct running_stats period, smoothing[2], delay[2]; /* by whether it is a box */
    struct running_stats converter, aperture;
};

static struct device_fit run_estimator(const struct board *board, const span_vec *pulses,
                                       struct span span)
{
    struct ledger *ledger = ledger_create();
    struct estimator *estimator = estimator_create(&(struct estimator_config){
        .period_s = board->period_s,
        .limit_w =
            board->info.limit_w > 0 ? board->info.limit_w : series_power(&board->watts, span).max_w,
        .begin_ns = span.from_ns,
        .end_ns = span.until_ns,
        .states = &(struct state_change){TIME_MIN_NS, STATE_CONTEXT},
        .state_count = 1,
        .ledger = ledger});
    uint32_t shape = estimator_add_shape(estimator, &(struct shape){0});
    VEC_EACH (pulse, pulses)
        estimator_add_launch(estimator, shape, pulse->from_ns, pulse->until_ns, (struct payer){0});
    VEC_EACH (reading, &board->watts)
        estimator_add_reading(estimator, *reading);
    struct device_fit fit = estimator_finish(estimator);
    estimator_free(estimator);
    ledger_free(ledger);
    return fit;
}

static void fit_trial(struct fit_stats *fits, const struct board *board, enum channel channel,
                      const span_vec *pulses, struct span span)
{
    struct lag_fit fit;
    running_stats_add_known(&fits->period, series_period_s(&board->channels[channel], span));
    if (!lag_fit(&fit, pulses, &board->channels[channel], span, false))
        return;
    if (channel == board->best) {
        struct device_fit found = run_estimator(board, pulses, span);
        if (found.fitted_readings)
            fit.lag = (struct lag){found.box, found.smoothing_s, found.delay_s};
        running_stats_add_known(&fits->converter, found.clock_hz > 0 ? found.clock_hz : NAN);
        running_stats_add_known(&fits->aperture, found.clock_hz > 0 ? found.aperture_s : NAN);
    }
    running_stats_add(&fits->smoothing[fit.lag.box], fit.lag.smoothing_s);
    running_stats_add(&fits->delay[fit.lag.box], fit.lag.delay_s);
}

static void describe_channel(struct bench_analysis *analysis, enum channel channel,
                             const span_vec *pulses)
{
    struct fit_stats fits = {{0}};
    VEC_EACH (trial, &analysis->journal.trials)
        if (text_equal(trial->name, PULSES_TRIAL))
            fit_trial(&fits, analysis->board, channel, pulses, trial_span(trial));
    const char *name = reading_names[channel];
    bool box = fits.smoothing[true].count > fits.smoothing[false].count;
    bench_add_result(analysis, name, "period", "s", measurement_of_stats(&fits.period));
    bench_add_result(analysis, name, box ? "window" : "time_constant", "s",
                     measurement_of_stats(&fits.smoothing[box]));
    bench_add_result(analysis, name, "delay", "s", measurement_of_stats(&fits.delay[box]));
    bench_add_result(analysis, name, "converter_rate", "Hz", measurement_of_stats(&fits.converter));
    bench_add_result(analysis, name, "aperture", "s", measurement_of_stats(&fits.aperture));
    if (!fits.smoothing[box].count)
        bench_add_note(analysis, "the %s readings fit no response; a longer --duration may help",
                       name);
    else if (fits.smoothing[!box].count)
        bench_add_note(analysis, "in %zu of the repeats, the %s readings fit %s better",
                       fits.smoothing[!box].count, name,
                       box ? "an exponential" : "a mean over a window");
    if (channel == analysis->board->best && !fits.converter.count)
        bench_add_note(analysis,
                       "no converter clock was found: this board has none that shows, or needs a "
                       "longer --duration");
}

/* Compares the energy counter with the integrated power. Its first and last readings fall in the
 * rests, so their staleness matters little. */
static void describe_counter(struct bench_analysis *analysis)
{
    const struct board *board = analysis->board;
    const reading_vec *counter = &board->channels[CHANNEL_ENERGY_MJ];
    size_t first = series_find(counter, board->watts.items->t_ns);
    size_t end = series_find(counter, VEC_LAST(&board->watts)->t_ns + s_to_ns(5 * board->period_s));
    if (first + 1 >= end) {
        bench_add_note(analysis, "this board has no energy counter that moves");
        return;
    }
    struct reading a = counter->items[first], b = counter->items[end - 1];
    struct span span = {a.t_ns, b.t_ns};
    double joules = series_power(&board->watts, span).mean_w * span_seconds(span);
    double stale_j = analysis->counter_period_s *
                     fmax(series_at(&board->watts, a.t_ns), series_at(&board->watts, b.t_ns));
    struct measurement gap = measurement_within((b.value - a.value) / joules - 1, stale_j / joules);
    const char *name = reading_names[CHANNEL_ENERGY_MJ];
    bench_add_result(analysis, name, "period", "s",
                     measurement_within(analysis->counter_period_s, NAN));
    bench_add_result(analysis, name, "disagreement", "", gap);
    if (gap.low > MAX_DISAGREEMENT || gap.high < -MAX_DISAGREEMENT)
        bench_add_note(analysis,
                       "the energy counter and the %s readings disagree; on a superchip the "
                       "counter covers the whole module",
                       reading_names[board->best]);
}

static void plot_response(struct bench_analysis *analysis, const span_vec *pulses)
{
    const reading_vec *watts = &analysis->board->watts;
    struct span all = {pulses->items->from_ns, VEC_LAST(pulses)->until_ns};
    struct lag_fit fit;
    if (!lag_fit(&fit, pulses, watts, all, false))
        return;
    struct span shown = {all.from_ns - NS_PER_S / 10, all.from_ns + s_to_ns(PLOTTED_S)};
    struct chart chart = {"The sensor's response to pulses of work", "seconds", "watts"};
    reading_vec line = {0};
    for (int64_t t_ns = shown.from_ns; t_ns < shown.until_ns; t_ns += NS_PER_MS)
        VEC_PUSH(&line, (struct reading){t_ns, 0});
    double *levels = new_array(line.count, sizeof *levels);
    lag_of_pulses(&fit.lag, pulses, line.items, line.count, levels);
    struct curve *curve = chart_add_curve(&chart, "fitted, with no clock", 6, false);
    for (size_t i = 0; i < line.count; i++)
        VEC_PUSH(&curve->points, (struct point){bench_time_s(analysis, line.items[i].t_ns),
                                                fit.off_w + fit.step_w * levels[i]});
    for (enum channel channel = 0; channel < CHANNEL_ENERGY_MJ; channel++) {
        const reading_vec *series = &analysis->board->channels[channel];
        curve =
            series->count ? chart_add_curve(&chart, reading_names[channel], channel, true) : NULL;
        for (size_t i = series_find(series, shown.from_ns);
             curve && i < series_find(series, shown.until_ns); i++)
            VEC_PUSH(&curve->points, (struct point){bench_time_s(analysis, series->items[i].t_ns),
                                                    series->items[i].value});
    }
    VEC_EACH (pulse, pulses)
        if (pulse->from_ns < shown.until_ns)
            VEC_PUSH(&chart.bands,
                     (struct band){bench_time_s(analysis, pulse->from_ns),
                                   bench_time_s(analysis, MIN(pulse->until_ns, shown.until_ns)),
                                   ""});
    bench_add_plot(analysis, "response", &chart);
    free(levels);
    VEC_FREE(&line);
}

void analyse_sensor(struct bench_analysis *analysis)
{
    span_vec pulses = pulses_find(&analysis->capture, &analysis->journal);
    if (pulses.count && analysis->board->watts.count) {
        for (enum channel channel = 0; channel < CHANNEL_ENERGY_MJ; channel++)
            if (analysis->board->channels[channel].count)
                describe_channel(analysis, channel, &pulses);
        describe_counter(analysis);
        plot_response(analysis, &pulses);
    }
    if (!analysis->capture.launches.count)
        bench_add_note(analysis,
                       "the pulses were timed by the host, since CUPTI did not trace them; see "
                       "`ergtrace doctor`");
    trials_note_neighbours(analysis);
    bench_write_readings(analysis, &(struct chart){0});
    VEC_FREE(&pulses);
}
