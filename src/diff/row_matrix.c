/* Unchanged code must show no change in any row 19 times in 20. The tests of whole runs use a total
 * alpha of 0.02, because real runs are not quite normally distributed. It is divided among all
 * comparisons (Bonferroni), and among the rows in proportion to their energy, which keeps the test
 * sensitive for the rows that matter. */
#include "diff/row_matrix.h"

#include <math.h>

#define TOTAL_TIME_ALPHA 0.002
#define ROWS_ALPHA 0.008
#define MIN_ALPHA 1e-9
#define TIME_DRIFT_RATIO 2.0 /* start-up, and the clock under a cap, vary more than power */
#define MIN_REST_SHARE 0.02  /* of the change in a region's parts, for the rest to count */

struct row_quantities {
    struct quantity joules, seconds;
};

struct row_tests {
    struct change_test energy, time;
};

static struct figure figure_sum(struct figure a, struct figure b)
{
    return (struct figure){a.value + b.value, a.half_interval + fmax(b.half_interval, 0)};
}

static void cell_add(struct cell *sum, struct cell part)
{
    *sum = (struct cell){sum->calls + part.calls, figure_sum(sum->joules, part.joules),
                         figure_sum(sum->seconds, part.seconds), true, sum->split || part.split};
}

uint32_t row_matrix_add(struct row_matrix *matrix, size_t run, struct row_key key, struct cell cell)
{
    char *text = new_string("%u %s", key.kind, key.name);
    uint32_t index = intern_string(&matrix->keys, text);
    free(text);
    if (index == matrix->rows.count)
        VEC_PUSH(&matrix->rows,
                 (struct row_history){key, new_array(matrix->run_count, sizeof cell)});
    cell_add(&matrix->rows.items[index].cells[run], cell);
    return index;
}

static struct row_quantities quantities_of(const struct row_matrix *matrix,
                                           const struct cell *cells)
{
    struct row_quantities quantities = {{matrix->drift_percent},
                                        {TIME_DRIFT_RATIO * matrix->drift_percent}};
    for (size_t run = 0; run < matrix->run_count; run++) {
        quantity_add(&quantities.joules, run >= matrix->before_count, cells[run].joules);
        quantity_add(&quantities.seconds, run >= matrix->before_count, cells[run].seconds);
    }
    return quantities;
}

static struct diff_row compare_row(const struct row_matrix *matrix,
                                   const struct row_history *history, struct row_tests tests)
{
    struct running_stats calls[2] = {{0}};
    size_t present[2] = {0, 0};
    bool split = false;
    for (size_t run = 0; run < matrix->run_count; run++) {
        size_t side = run >= matrix->before_count;
        running_stats_add(&calls[side], history->cells[run].calls);
        present[side] += history->cells[run].present;
        split |= history->cells[run].split;
    }
    struct row_quantities quantities = quantities_of(matrix, history->cells);
    struct change energy = quantity_change(&quantities.joules, tests.energy),
                  time = quantity_change(&quantities.seconds, tests.time);
    /* A row is new or gone only if all runs of one side have it, and none of the other. */
    if ((!present[0] && present[1] == calls[1].count) ||
        (!present[1] && present[0] == calls[0].count)) {
        energy.verdict = time.verdict = present[0] ? VERDICT_GONE : VERDICT_NEW;
        energy.margin = time.margin = NAN;
    }
    return (struct diff_row){{history->key.name, calls[1].mean, time.after, energy.after},
                             history->key.kind,
                             calls[0].mean,
                             energy,
                             time,
                             split,
                             .rest_energy = energy,
                             .rest_time = time};
}

/* A row's energy, or else its time. Both sides are summed, so the weight cannot bias the test. */
static double weight_of(const struct row_matrix *matrix, const struct row_history *history)
{
    double joules = 0, seconds = 0;
    for (size_t run = 0; run < matrix->run_count; run++) {
        joules += history->cells[run].joules.value;
        seconds += fmax(history->cells[run].seconds.value, 0);
    }
    return isnan(joules) ? seconds : fmax(joules, 0);
}

/* One row's few runs say little about the drift, so all rows and the totals judge it together. */
static struct row_tests *make_tests(const struct row_matrix *matrix, struct diagnostics *notes)
{
    double weights = 0, energy_ratio = 0, time_ratio = 0;
    for (size_t i = 1; i < matrix->rows.count; i++) {
        double weight = weight_of(matrix, &matrix->rows.items[i]);
        struct row_quantities quantities = quantities_of(matrix, matrix->rows.items[i].cells);
        weights += weight;
        energy_ratio += weight * quantity_spread_ratio(&quantities.joules);
        time_ratio += weight * quantity_spread_ratio(&quantities.seconds);
    }
    struct row_quantities total = quantities_of(matrix, matrix->rows.items[0].cells);
    struct row_tests *tests = new_array(matrix->rows.count, sizeof *tests);
    bool distrusts = spread_exceeds_drift(
        fmax(fmax(energy_ratio, time_ratio) / weights,
             fmax(quantity_spread_ratio(&total.joules), quantity_spread_ratio(&total.seconds))),
        matrix->run_count);
    if (distrusts)
        DIAGNOSE(notes, runs_scatter, matrix->drift_percent);
    tests[0] =
        (struct row_tests){{matrix->total_alpha, 0, distrusts}, {TOTAL_TIME_ALPHA, 0, distrusts}};
    for (size_t i = 1; i < matrix->rows.count; i++) {
        /* Half for its energy, and half for its time. */
        double alpha =
            fmax(ROWS_ALPHA / 2 * weight_of(matrix, &matrix->rows.items[i]) / weights, MIN_ALPHA);
        tests[i] = (struct row_tests){
            {alpha, matrix->min_share * total.joules.values[0].mean, distrusts},
            {alpha, matrix->min_share * total.seconds.values[0].mean, distrusts}};
    }
    tests[matrix->total_region] = tests[0];
    return tests;
}

static struct figure figure_without(struct figure whole, struct figure part)
{
    /* The times of nested regions on several threads may add up to more. NaN stays. */
    double rest = whole.value - part.value;
    return (struct figure){rest < 0 ? 0 : rest, hypot(whole.half_interval, part.half_interval)};
}

static struct change test_rest(const struct quantity *rest, const struct change *whole,
                               struct change_test test)
{
    double in_parts = whole->after - whole->before - (rest->values[1].mean - rest->values[0].mean);
    test.min_margin = fmax(test.min_margin, MIN_REST_SHARE * fabs(in_parts));
    return quantity_change(rest, test);
}

/* Whether the parts are too small to have moved the whole. */
static bool is_trifle(const struct change *whole, const struct change *rest)
{
    return !(fabs(whole->before - rest->before) + fabs(whole->after - rest->after) >
             MIN_CHANGE_PERCENT / 100 * whole->before);
}

static void compare_rest(const struct row_matrix *matrix, const struct cell *whole,
                         const struct cell *parts, struct row_tests tests, struct diff_row *row)
{
    struct cell *cells = new_array(matrix->run_count, sizeof *cells);
    for (size_t run = 0; run < matrix->run_count; run++) {
        cells[run].joules = figure_without(whole[run].joules, parts[run].joules);
        cells[run].seconds = figure_without(whole[run].seconds, parts[run].seconds);
    }
    struct row_quantities rest = quantities_of(matrix, cells);
    struct change energy = test_rest(&rest.joules, &row->energy, tests.energy),
                  time = test_rest(&rest.seconds, &row->time, tests.time);
    row->has_changed_parts = !is_trifle(&row->energy, &energy) || !is_trifle(&row->time, &time);
    if (row->has_changed_parts) {
        row->rest_energy = energy;
        row->rest_time = time;
    }
    free(cells);
}

static bool is_on_one_side(const struct diff_row *row)
{
    return row->energy.verdict == VERDICT_NEW || row->energy.verdict == VERDICT_GONE;
}

/* A change belongs to the innermost region that shows it, and the regions around that one are
 * tested again without it. But a new or removed region stands for all that it holds. Parents come
 * before their children. */
static void place_changes(const struct row_matrix *matrix, const struct row_tests *tests,
                          struct diff_row *rows)
{
    size_t runs = matrix->run_count;
    struct cell *changed = new_array(matrix->rows.count * runs, sizeof *changed);
    for (size_t i = matrix->rows.count; i-- > 1;) {
        const struct row_history *history = &matrix->rows.items[i];
        uint32_t parent = history->key.parent;
        if (parent && is_on_one_side(&rows[parent])) {
            rows[i].rest_energy = rows[i].rest_time = (struct change){NAN, NAN, NAN, NAN};
            rows[i].is_inside_change = true;
            continue;
        }
        const struct cell *parts = &changed[i * runs];
        if (parts->present && !is_on_one_side(&rows[i]))
            compare_rest(matrix, history->cells, parts, tests[i], &rows[i]);
        bool has_own = diff_row_has_own_change(&rows[i]);
        for (size_t run = 0; parent && (has_own || parts->present) && run < runs; run++)
            cell_add(&changed[parent * runs + run], has_own ? history->cells[run] : parts[run]);
    }
    free(changed);
}

static double size_of_change(const struct diff_row *row)
{
    const struct change *change = isnan(row->rest_energy.after - row->rest_energy.before)
                                      ? &row->rest_time
                                      : &row->rest_energy;
    return fmax(fabs(change->after - change->before), 0);
}

static int compare_rows(const void *left, const void *right)
{
    const struct diff_row *a = left, *b = right;
    if (a->kind != b->kind)
        return COMPARE(a->kind, b->kind);
    int by_size = COMPARE(size_of_change(b), size_of_change(a));
    return by_size ? by_size : strcmp(a->tally.name, b->tally.name);
}

diff_row_vec row_matrix_compare(struct row_matrix *matrix, struct diagnostics *notes)
{
    diff_row_vec rows = {0};
    struct row_tests *tests = make_tests(matrix, notes);
    VEC_RESERVE(&rows, matrix->rows.count);
    for (size_t i = 0; i < matrix->rows.count; i++)
        VEC_PUSH(&rows, compare_row(matrix, &matrix->rows.items[i], tests[i]));
    place_changes(matrix, tests, rows.items);
    VEC_SORT(&rows, compare_rows);
    free(tests);
    VEC_EACH (history, &matrix->rows)
        free(history->cells);
    VEC_FREE(&matrix->rows);
    intern_free(&matrix->keys);
    return rows;
}
