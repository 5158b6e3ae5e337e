#include "bench/analysis/trials.h"

#include <math.h>

#define MIN_READINGS 10
#define MIN_REST_PERIODS 8
#define MAX_IDLE_VARIATION 0.2 /* of idle power, between rests */

enum summary {
    SUMMARY_MEAN,
    SUMMARY_LOWEST,
    SUMMARY_HIGHEST,
    SUMMARY_SUM,
};

#define TRIAL(member) FIELD(struct trial_row, member)
#define METRIC(member, ...)                                                                        \
    {                                                                                              \
        TRIAL(member), __VA_ARGS__                                                                 \
    }

/* A unit's %s stands for that of the work. */
static const struct metric {
    struct field field;
    const char *unit;
    enum summary summary;
} metrics[] = {
    METRIC(watts, "W"),
    METRIC(watts_sd, "W"),
    METRIC(watts_min, "W", SUMMARY_LOWEST),
    METRIC(watts_max, "W", SUMMARY_HIGHEST),
    METRIC(idle_watts, "W"),
    METRIC(rate, "%s/s"),
    METRIC(bandwidth, "B/s"),
    METRIC(peak_share, ""),
    METRIC(per_joule, "%s/J"),
    METRIC(joules_per_unit, "J/%s"),
    METRIC(dynamic_joules_per_unit, "J/%s"),
    METRIC(step_time, "s"),
    METRIC(steps_per_joule, "step/J"),
    METRIC(joules_per_step, "J"),
    METRIC(temperature, "C"),
    METRIC(sm_clock, "Hz"),
    METRIC(memory_clock, "Hz"),
    METRIC(throttled_share, ""),
    METRIC(wrong_results, "result", SUMMARY_SUM),
};

static bool is_rest(const struct trial *trial)
{
    return text_equal(trial->name, REST_TRIAL);
}

/* The batches done by `t_ns`, including a fraction of the one in progress. */
static double batches_done(const struct trial *trial, int64_t t_ns)
{
    const int64_t *ticks_ns = trial->ticks_ns.items;
    size_t done = 0;
    while (done + 2 < trial->ticks_ns.count && ticks_ns[done + 1] <= t_ns)
        done++;
    return (double)done +
           ns_to_s(t_ns - ticks_ns[done]) / ns_to_s(ticks_ns[done + 1] - ticks_ns[done]);
}

/* Power has settled in a rest's second half, if the rest is long enough for the sensor. */
static double resting_w(const struct board *board, const struct trial *trial)
{
    struct span span = trial_span(trial);
    if (!is_rest(trial) || !(span_seconds(span) >= MIN_REST_PERIODS * board->period_s))
        return NAN;
    span.from_ns += (span.until_ns - span.from_ns) / 2;
    span.until_ns -= s_to_ns(board->period_s); /* the next reading already shows the work */
    return series_power(&board->watts, span).mean_w;
}

static double idle_around_w(const struct bench_analysis *analysis, const struct trial *trial)
{
    struct running_stats idle = {0};
    if (trial > analysis->journal.trials.items)
        running_stats_add_known(&idle, resting_w(analysis->board, trial - 1));
    if (trial < VEC_LAST(&analysis->journal.trials))
        running_stats_add_known(&idle, resting_w(analysis->board, trial + 1));
    return idle.count ? idle.mean : NAN;
}

struct trial_row trial_measure(const struct bench_analysis *analysis, const struct trial *trial)
{
    const struct board *board = analysis->board;
    struct span whole = trial_span(trial), middle = span_trimmed(whole, analysis->trim_share);
    struct power_statistics power = series_power(&board->watts, middle);
    double batches_per_s =
        (batches_done(trial, middle.until_ns) - batches_done(trial, middle.from_ns)) /
        span_seconds(middle);
    struct trial_row row = {
        .name = trial->name,
        .gpu = board->info.label,
        .unit = trial->unit,
        .start_s = bench_time_s(analysis, whole.from_ns),
        .seconds = span_seconds(whole),
        .joules = series_power(&board->watts, whole).mean_w * span_seconds(whole),
        .readings = power.readings,
        .watts = power.mean_w,
        .watts_sd = power.sd_w,
        .watts_min = power.min_w,
        .watts_max = power.max_w,
        .idle_watts =
            isnan(trial->work) && isnan(trial->steps) ? NAN : idle_around_w(analysis, trial),
        .rate = trial->work * batches_per_s,
        .bandwidth = trial->bytes * batches_per_s,
        .step_time = 1 / (trial->steps * batches_per_s),
        .temperature = series_level(&board->channels[CHANNEL_TEMP_C], middle),
        .sm_clock = 1e6 * series_level(&board->channels[CHANNEL_SM_MHZ], middle),
        .memory_clock = 1e6 * series_level(&board->channels[CHANNEL_MEMORY_MHZ], middle),
        .throttled_share = series_level(&board->channels[CHANNEL_THROTTLE_BITS], middle),
        .wrong_results = trial->wrong,
    };
    row.peak_share = row.rate / (trial->peak_per_cycle * row.sm_clock);
    row.per_joule = row.rate / row.watts;
    row.joules_per_unit = row.watts / row.rate;
    row.dynamic_joules_per_unit = (row.watts - row.idle_watts) / row.rate;
    row.joules_per_step = row.watts * row.step_time;
    row.steps_per_joule = 1 / row.joules_per_step;
    return row;
}

static bool is_repeat_of(const struct trial_row *row, const struct trial_row *first)
{
    return text_equal(row->name, first->name) && row->gpu == first->gpu;
}

bool trial_row_is_first(const trial_row_vec *rows, const struct trial_row *row)
{
    const struct trial_row *first = rows->items;
    while (!is_repeat_of(row, first))
        first++;
    return first == row;
}

static struct measurement summarise(const trial_row_vec *rows, const struct trial_row *first,
                                    const struct metric *metric)
{
    struct running_stats stats = {0};
    double lowest = NAN, highest = NAN;
    VEC_EACH (row, rows) {
        double value = *(const double *)((const char *)row + metric->field.offset);
        if (!is_repeat_of(row, first))
            continue;
        running_stats_add_known(&stats, value);
        lowest = fmin(lowest, value);
        highest = fmax(highest, value);
    }
    struct measurement mean = measurement_of_stats(&stats);
    const double values[] = {0, lowest, highest, mean.value * mean.repeats};
    return metric->summary == SUMMARY_MEAN
               ? mean
               : (struct measurement){values[metric->summary], NAN, NAN, NAN, mean.repeats};
}

static void add_case(struct bench_analysis *analysis, const trial_row_vec *rows,
                     const struct trial_row *first)
{
    for (const struct metric *metric = metrics; metric < metrics + COUNT_OF(metrics); metric++) {
        char *unit = new_string(metric->unit, first->unit);
        bench_add_result(analysis, first->name, metric->field.name, unit,
                         summarise(rows, first, metric));
        free(unit);
    }
    if (first->readings < MIN_READINGS && analysis->board->watts.count)
        bench_add_note(analysis,
                       "fewer than %d readings fell within a trial, so its power is rough; make "
                       "it last longer",
                       MIN_READINGS);
    double wrong = bench_find_result(analysis, first->name, "wrong_results").value;
    if (wrong > 0)
        error_set(&analysis->journal.failure,
                  "%s computed %.0f wrong results, so this GPU may be faulty; test it with its "
                  "maker's diagnostics",
                  first->name, wrong);
}

/* Needs two listings in a row, since a single one may show a process of ours that was just
 * ending. */
void trials_note_neighbours(struct bench_analysis *analysis)
{
    const reading_vec *listings = &analysis->board->channels[CHANNEL_OTHER_PROCESSES];
    for (size_t i = 1; i < listings->count; i++)
        if (listings->items[i - 1].value > 0 && listings->items[i].value > 0)
            bench_add_note(analysis,
                           "%s was not quiet: another process used it, and is in these figures",
                           analysis->board->info.label);
}

static void note_idle_variation(struct bench_analysis *analysis)
{
    const struct board *board = analysis->board;
    double lowest_w = NAN, highest_w = NAN;
    VEC_EACH (trial, &analysis->journal.trials) {
        lowest_w = fmin(lowest_w, resting_w(board, trial));
        highest_w = fmax(highest_w, resting_w(board, trial));
    }
    if (highest_w - lowest_w > MAX_IDLE_VARIATION * lowest_w &&
        !text_equal(analysis->plan->benchmark, IDLE_BENCHMARK))
        bench_add_note(
            analysis,
            "%s was not quiet: at rest it drew from %.0f to %.0f W; look for other users, "
            "or lengthen --rest",
            board->info.label, lowest_w, highest_w);
}

static void measure_board(struct bench_analysis *analysis, trial_row_vec *rows)
{
    size_t first = rows->count;
    VEC_EACH (trial, &analysis->journal.trials)
        if (!is_rest(trial))
            VEC_PUSH(rows, trial_measure(analysis, trial));
    for (size_t i = first; i < rows->count; i++)
        if (trial_row_is_first(rows, &rows->items[i]))
            add_case(analysis, rows, &rows->items[i]);
    trials_note_neighbours(analysis);
    note_idle_variation(analysis);
}

static void write_rows(struct bench_analysis *analysis, const trial_row_vec *rows)
{
    struct field columns[32] = {TRIAL(name),    TRIAL(gpu),    TRIAL(unit),    TRIAL(start_s),
                                TRIAL(seconds), TRIAL(joules), TRIAL(readings)};
    const size_t leading = 7;
    for (size_t i = 0; i < COUNT_OF(metrics); i++)
        columns[leading + i] = metrics[i].field;
    bench_write_table(analysis, &(struct table){"trials", columns, rows->items, rows->count,
                                                sizeof *rows->items});

    struct chart chart = {0};
    VEC_EACH (row, rows) {
        double cut_s = analysis->trim_share * row->seconds;
        if (row->gpu == rows->items->gpu)
            VEC_PUSH(&chart.bands, (struct band){row->start_s + cut_s,
                                                 row->start_s + row->seconds - cut_s, row->name});
    }
    bench_write_readings(analysis, &chart);
}

void trials_measure_all(struct bench_analysis *analysis, trial_row_vec *rows)
{
    const struct board *first = analysis->board;
    measure_board(analysis, rows);
    for (size_t i = 1; i < analysis->capture.boards.count; i++) {
        analysis->board = &analysis->capture.boards.items[i];
        measure_board(analysis, rows);
    }
    analysis->board = first;
    write_rows(analysis, rows);
}
