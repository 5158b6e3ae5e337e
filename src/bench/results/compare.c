#include "bench/results/compare.h"

#include <math.h>

#include "base/text.h"
#include "bench/results/write_folder.h"

#define PLOT_FILE "compare.svg"
#define NAME_WIDTH 40

#define ROW(member) FIELD(struct comparison_row, member)

/* clang-format off */
static const struct field columns[] = {
    ROW(benchmark), ROW(name), ROW(metric), ROW(unit), ROW(folder), ROW(model), ROW(driver),
    ROW(limit_watts), ROW(value), ROW(low), ROW(high), ROW(ratio), ROW(ratio_low), ROW(ratio_high),
    {0}};
/* clang-format on */

/* The metrics in the comparison's table; CSV and JSON have all. The plot shows only those of
 * efficiency. */
static const struct headline {
    const char *benchmark, *metric, *name;
    bool of_efficiency;
} headlines[] = {
    {"idle", "watts", "power"},
    {"hammer", "rate", "rate"},
    {"hammer", "per_joule", "per joule", true},
    {"matrix", "joules_per_flop", "arithmetic"},
    {"matrix", "joules_per_byte", "memory"},
    {"matrix", "joules_per_second", "time"},
    {"sensor", "time_constant", "time constant"},
    {"sensor", "window", "mean over"},
    {"models", "step_time", "step"},
    {"models", "per_joule", "per joule", true},
    {"run", "step_time", "time"},
    {"run", "joules_per_step", "energy"},
    {"run", "per_joule", "per joule", true},
};

static const struct headline *headline_of(const struct comparison_row *row)
{
    for (size_t i = 0; i < COUNT_OF(headlines); i++)
        if (text_equal(headlines[i].benchmark, row->benchmark) &&
            text_equal(headlines[i].metric, row->metric))
            return &headlines[i];
    return NULL;
}

/* The row of `side` that corresponds to `like`, for that side's own GPU. */
static const struct result *counterpart(const struct results *side, struct result like)
{
    like.gpu = text_equal(like.benchmark, IDLE_BENCHMARK) ? side->gpu : NULL;
    return results_find(side, like);
}

static struct measurement measurement_of(const struct results *side, const struct result *like)
{
    const struct result *row = counterpart(side, *like);
    return row ? row->measured : measurement_within(NAN, NAN);
}

static void add_rows(struct comparison *comparison, const struct result *like)
{
    for (size_t i = 0; i < comparison->count; i++) {
        const struct results *side = &comparison->sides[i];
        const struct bench_device *device = results_device(side, side->gpu);
        struct measurement measured = measurement_of(side, like);
        struct measurement ratio =
            i ? measurement_ratio(measured, measurement_of(comparison->sides, like))
              : measurement_within(NAN, NAN);
        VEC_PUSH(&comparison->rows,
                 (struct comparison_row){
                     like->benchmark, like->name, like->metric, like->unit, comparison->folders[i],
                     device ? device->model : "", device ? device->driver : "",
                     device ? device->limit_watts : NAN, measured.value, measured.low,
                     measured.high, ratio.value, ratio.low, ratio.high});
    }
}

void comparison_make(struct comparison *comparison)
{
    for (size_t i = 0; i < comparison->count; i++)
        VEC_EACH (row, &comparison->sides[i].rows) {
            size_t first = 0;
            while (first < i && !counterpart(&comparison->sides[first], *row))
                first++;
            if (first == i && counterpart(&comparison->sides[i], *row) == row)
                add_rows(comparison, row);
        }
}

struct table comparison_table(const struct comparison *comparison)
{
    return (struct table){"comparison", columns, comparison->rows.items, comparison->rows.count,
                          sizeof *comparison->rows.items};
}

static void print_sides(const struct document *document, const struct comparison *comparison)
{
    for (size_t i = 0; i < comparison->count; i++) {
        const struct results *side = &comparison->sides[i];
        char *description = device_describe(results_device(side, side->gpu));
        char *text = new_string("%s: %s, on %s", comparison->folders[i], description, side->host);
        document_item(document, "", text);
        free(description);
        free(text);
    }
    fputc('\n', document->out);
}

static void add_side(struct grid *grid, const struct comparison_row *row)
{
    grid_cell(grid, "%s", format_quantity(row->value, row->unit).text);
    if (isfinite(row->ratio_low))
        grid_cell(grid, "x%.3f (%.3f to %.3f)", row->ratio, row->ratio_low, row->ratio_high);
    else if (isfinite(row->ratio))
        grid_cell(grid, "x%.3f", row->ratio);
    else
        grid_cell(grid, "%s", "");
}

static void print_measurements(const struct document *document, const struct comparison *comparison)
{
    char *alignments = new_array(2 * comparison->count + 4, 1);
    struct grid grid = {alignments};
    grid_cells(&grid, "benchmark", "case", "figure", NULL);
    memset(alignments, 'l', 3 + 2 * comparison->count);
    for (size_t i = 0; i < comparison->count; i++) {
        grid_cells(&grid, comparison->folders[i], "ratio", NULL);
        alignments[3 + 2 * i] = 'r';
    }
    for (size_t first = 0; first < comparison->rows.count; first += comparison->count) {
        const struct comparison_row *row = &comparison->rows.items[first];
        if (!headline_of(row))
            continue;
        char *name = text_printable(row->name);
        text_truncate(name, NAME_WIDTH, NAME_WIDTH / 3);
        grid_cells(&grid, row->benchmark, name, headline_of(row)->name, NULL);
        for (size_t i = 0; i < comparison->count; i++)
            add_side(&grid, row + i);
        free(name);
    }
    document_grid(document, &grid);
    free(alignments);
}

static bool differ(double a, double b)
{
    return fabs(a - b) > 1e-9;
}

static const char *caveat_of(const struct bench_run *run, const struct results *first)
{
    if (!run->complete)
        return "did not end well";
    VEC_EACH (other, &first->runs)
        if (text_equal(other->benchmark, run->benchmark) &&
            (differ(other->trial_s, run->trial_s) || differ(other->rest_s, run->rest_s) ||
             differ(other->trim_percent, run->trim_percent)))
            return "had another --duration, --rest or --trim";
    return NULL;
}

static void print_caveat(const struct document *document, const char *folder, const char *benchmark,
                         const char *caveat)
{
    char *text = new_string("%s, %s: %s", folder, benchmark, caveat);
    document_item(document, "note: ", text);
    free(text);
}

void comparison_print(const struct document *document, const struct comparison *comparison)
{
    print_sides(document, comparison);
    print_measurements(document, comparison);
    for (size_t i = 0; i < comparison->count; i++) {
        const struct results *side = &comparison->sides[i];
        VEC_EACH (run, &side->runs)
            if (caveat_of(run, comparison->sides))
                print_caveat(document, comparison->folders[i], run->benchmark,
                             caveat_of(run, comparison->sides));
        VEC_EACH (note, &side->notes)
            if (strstr(note->text, "not quiet"))
                print_caveat(document, comparison->folders[i], note->benchmark, note->text);
    }
    document_item(
        document, "note: ",
        "ratios are to the first. Their 95% intervals hold the spread of the repeats, and not "
        "the error of each board's own sensor, which may be 5%");
}

void comparison_print_json(FILE *out, const struct comparison *comparison)
{
    struct table table = comparison_table(comparison);
    json_t *json = json_pack("{so}", table.name, table_to_json(&table));
    json_print_and_free(out, json, REPORT_DIGITS);
}

/* Returns whether there was anything to plot. */
static bool write_plot(const char *folder, const struct comparison *comparison, struct error *error)
{
    char *axis = new_string("times that of %s", comparison->folders[0]);
    struct chart chart = {"Work per joule", axis};
    for (size_t i = 0; i < comparison->rows.count; i++) {
        const struct comparison_row *row = &comparison->rows.items[i];
        struct bar bar = {row->name, row->ratio, row->ratio_low, row->ratio_high,
                          .colour = i % comparison->count - 1};
        snprintf(bar.text, sizeof bar.text, "%.3f  %.50s", row->ratio, row->folder);
        if (headline_of(row) && headline_of(row)->of_efficiency && isfinite(row->ratio))
            VEC_PUSH(&chart.bars, bar);
    }
    bool any = chart.bars.count;
    if (any)
        results_write_chart(folder, PLOT_FILE, &chart, error);
    chart_free(&chart);
    free(axis);
    return any;
}

void comparison_write(const char *folder, const struct comparison *comparison, struct error *error)
{
    struct table table = comparison_table(comparison);
    struct output output;
    if (!results_make_folder(folder, error))
        return;
    results_write_table(folder, "compare.csv", &table, error);
    if (output_open_in(&output, folder, "compare.json", error))
        comparison_print_json(output.file, comparison);
    output_close(&output, error);
    bool plotted = write_plot(folder, comparison, error);
    if (output_open_in(&output, folder, "compare.md", error)) {
        struct document document = {output.file, true};
        document_heading(&document, 1, "ergtrace bench compare");
        comparison_print(&document, comparison);
        if (plotted)
            document_image(&document, "Work per joule", PLOT_FILE);
    }
    output_close(&output, error);
}
