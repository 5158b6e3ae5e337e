#include "bench/analysis/add_results.h"

#include <math.h>
#include <stdarg.h>

#include "bench/results/write_folder.h"

#define MAX_PLOTTED 4000 /* readings of a board */

struct reading_row {
    const char *gpu;
    double t_s, watts, temp_c, sm_mhz, memory_mhz, throttled;
};

#define READING(member) FIELD(struct reading_row, member)

static const struct field reading_columns[] = {
    READING(gpu),    READING(t_s),        READING(watts),     READING(temp_c),
    READING(sm_mhz), READING(memory_mhz), READING(throttled), {0}};

void bench_add_result(struct bench_analysis *analysis, const char *name, const char *metric,
                      const char *unit, struct measurement measured)
{
    struct results *results = analysis->results;
    if (isfinite(measured.value))
        VEC_PUSH(&results->rows,
                 (struct result){analysis->plan->benchmark, results_text(results, "%s", name),
                                 results_text(results, "%s", analysis->board->info.label), metric,
                                 results_text(results, "%s", unit), measured});
}

struct measurement bench_find_result(const struct bench_analysis *analysis, const char *name,
                                     const char *metric)
{
    const struct result *row =
        results_find(analysis->results, (struct result){analysis->plan->benchmark, name,
                                                        analysis->board->info.label, metric});
    return row ? row->measured : measurement_within(NAN, NAN);
}

void bench_add_note(struct bench_analysis *analysis, const char *format, ...)
{
    char text[sizeof(struct error)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    struct bench_note note = {analysis->plan->benchmark,
                              results_text(analysis->results, "%s", text)};
    VEC_EACH (known, &analysis->results->notes)
        if (known->benchmark == note.benchmark && known->text == note.text)
            return;
    VEC_PUSH(&analysis->results->notes, note);
}

void bench_add_plot(struct bench_analysis *analysis, const char *name, struct chart *chart)
{
    struct results *results = analysis->results;
    const char *benchmark = analysis->plan->benchmark;
    if (analysis->folder && (chart->bars.count || chart->curves.count)) {
        struct bench_plot plot = {benchmark, results_text(results, "%s", chart->title),
                                  results_text(results, "%s-%s.svg", benchmark, name)};
        results_write_chart(analysis->folder, plot.file, chart, analysis->error);
        VEC_PUSH(&results->plots, plot);
    }
    chart_free(chart);
}

void bench_write_table(struct bench_analysis *analysis, const struct table *table)
{
    char *name = new_string("%s-%s.csv", analysis->plan->benchmark, table->name);
    if (analysis->folder && table->row_count)
        results_write_table(analysis->folder, name, table, analysis->error);
    free(name);
}

static double value_at(const struct board *board, enum channel channel, int64_t t_ns)
{
    return series_level(&board->channels[channel], (struct span){t_ns, t_ns + 1});
}

/* Downsamples a long series to the minimum and maximum of each group of readings. */
static void add_power_curve(struct chart *chart, const struct bench_analysis *analysis,
                            const struct board *board)
{
    const reading_vec *watts = &board->watts;
    struct curve *curve =
        chart_add_curve(chart, analysis->capture.boards.count > 1 ? board->info.label : NULL,
                        chart->curves.count, false);
    size_t stride = watts->count / MAX_PLOTTED + 1;
    for (size_t first = 0; first < watts->count; first += stride) {
        const struct reading *lowest = &watts->items[first], *highest = lowest;
        for (size_t i = first; i < MIN(first + stride, watts->count); i++) {
            lowest = watts->items[i].value < lowest->value ? &watts->items[i] : lowest;
            highest = watts->items[i].value > highest->value ? &watts->items[i] : highest;
        }
        for (const struct reading *at = MIN(lowest, highest); at <= MAX(lowest, highest); at++)
            if (at == lowest || at == highest)
                VEC_PUSH(&curve->points,
                         (struct point){bench_time_s(analysis, at->t_ns), at->value});
    }
}

void bench_write_readings(struct bench_analysis *analysis, struct chart *with_bands)
{
    VEC(struct reading_row) rows = {0};
    VEC_EACH (board, &analysis->capture.boards) {
        add_power_curve(with_bands, analysis, board);
        VEC_EACH (reading, &board->watts)
            VEC_PUSH(&rows, (struct reading_row){
                                board->info.label, bench_time_s(analysis, reading->t_ns),
                                reading->value, value_at(board, CHANNEL_TEMP_C, reading->t_ns),
                                value_at(board, CHANNEL_SM_MHZ, reading->t_ns),
                                value_at(board, CHANNEL_MEMORY_MHZ, reading->t_ns),
                                value_at(board, CHANNEL_THROTTLE_BITS, reading->t_ns)});
    }
    bench_write_table(analysis, &(struct table){"samples", reading_columns, rows.items, rows.count,
                                                sizeof *rows.items});
    VEC_FREE(&rows);
    with_bands->title =
        with_bands->bands.count ? "Power, with the measured stretches shaded" : "Power";
    with_bands->x_name = "seconds";
    with_bands->y_name = "watts";
    bench_add_plot(analysis, "power", with_bands);
}
