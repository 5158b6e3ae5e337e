/* Unchanged code must show no change anywhere 19 times in 20. The tests aim at 49 in 50, since real
 * runs spread less tidily than they assume. That one chance is dealt out among all the comparisons
 * (Bonferroni), and among the rows by their energy, which keeps the test sharp for those that
 * matter. */
#include "diff/diff.h"

#include <math.h>

#include "base/stats/t_test.h"
#include "diff/conditions.h"

#define TOTAL_ENERGY_CHANCE 0.01
#define TOTAL_TIME_CHANCE 0.002
#define ROWS_CHANCE 0.008
#define TIME_DRIFT_RATIO 2.0 /* times have no intervals, and start-up varies more than power */
#define INTERVAL_CHANCE 0.05 /* of a report's intervals */

/* What one run says of one row. */
struct cell {
    double calls, seconds, joules;
    double doubt_j; /* half its interval */
    bool present, split;
};

struct line {
    const char *name, *kind;
    struct cell *cells; /* by run */
};

struct sheet {
    size_t run_count;
    struct intern keys;
    VEC(struct line) lines;
};

static void enter(struct sheet *sheet, size_t run, const char *kind, struct tally tally,
                  double doubt_j, bool split)
{
    char *key = new_string("%s %s", kind, tally.name);
    uint32_t index = intern_string(&sheet->keys, key);
    free(key);
    if (index == sheet->lines.count)
        VEC_PUSH(&sheet->lines,
                 (struct line){tally.name, kind, new_array(sheet->run_count, sizeof(struct cell))});
    struct cell *cell = &sheet->lines.items[index].cells[run];
    *cell = (struct cell){cell->calls + tally.calls,
                          cell->seconds + tally.seconds,
                          cell->joules + tally.joules,
                          cell->doubt_j + fmax(doubt_j, 0),
                          true,
                          cell->split || split};
}

/* The table's other rows repeat the kernel table's. */
static bool is_region(const char *kind)
{
    return text_equal(kind, "region") || text_starts_with(kind, "parallel_") ||
           text_equal(kind, "deep_copy") || text_equal(kind, "fence");
}

static void enter_run(struct sheet *sheet, size_t run, const struct profile *profile)
{
    enter(sheet, run, "total",
          (struct tally){TOTAL_ROW, NAN, profile->run.seconds, profile->run.joules}, 0, false);
    VEC_EACH (row, &profile->kernels)
        enter(sheet, run, "kernel", row->tally, (row->joules_high - row->joules_low) / 2,
              text_equal(row->basis, "split"));
    VEC_EACH (row, &profile->regions)
        if (is_region(row->kind))
            enter(
                sheet, run, "region",
                (struct tally){row->path, row->tally.calls, row->tally.seconds, row->tally.joules},
                (row->joules_high - row->joules_low) / 2, text_equal(row->basis, "split"));
}

/* The allowance is the margin for the total's energy. A rarer chance widens it as for a normal
 * spread. */
static double margin_of_one_run(const struct diff *diff, double size, double doubt, double chance)
{
    double drift = size * diff->drift_percent / 100 / critical_value(TOTAL_ENERGY_CHANCE, 0);
    return critical_value(chance, 0) * hypot(drift, doubt / critical_value(INTERVAL_CHANCE, 0));
}

static struct change judge(const struct diff *diff, const struct spread sides[2],
                           double drift_ratio, double doubt, double chance)
{
    double before = sides[0].mean, after = sides[1].mean;
    double margin =
        diff_has_spread(diff)
            ? fmax(spread_margin(&sides[0], &sides[1], chance), before * LEAST_CHANGE_PERCENT / 100)
            : margin_of_one_run(diff, drift_ratio * before, doubt, chance);
    if (isnan(after - before))
        return (struct change){before, after, NAN, NAN, ""};
    const char *verdict = after - before > margin   ? VERDICT_HIGHER
                          : before - after > margin ? VERDICT_LOWER
                                                    : VERDICT_SAME;
    return (struct change){before, after, margin, before > 0 ? 100 * (after / before - 1) : NAN,
                           verdict};
}

static struct diff_row compare_line(const struct diff *diff, const struct line *line,
                                    double energy_chance, double time_chance)
{
    struct spread calls[2] = {{0}}, seconds[2] = {{0}}, joules[2] = {{0}};
    size_t present[2] = {0, 0};
    bool split = false;
    double doubt_j = 0;
    for (size_t run = 0; run < diff_run_count(diff); run++) {
        const struct cell *cell = &line->cells[run];
        size_t side = run >= diff->before.count;
        spread_add(&calls[side], cell->calls);
        spread_add(&seconds[side], cell->seconds);
        spread_add(&joules[side], cell->joules);
        present[side] += cell->present;
        split |= cell->split;
        doubt_j = hypot(doubt_j, cell->doubt_j);
    }
    struct diff_row row = {{line->name, calls[1].mean, seconds[1].mean, joules[1].mean},
                           line->kind,
                           calls[0].mean,
                           judge(diff, joules, 1, doubt_j, energy_chance),
                           judge(diff, seconds, TIME_DRIFT_RATIO, 0, time_chance),
                           split};
    /* One that comes and goes among a side's runs is judged like any other. */
    if ((!present[0] && present[1] == diff->after.count) ||
        (!present[1] && present[0] == diff->before.count)) {
        row.energy.verdict = row.time.verdict = present[0] ? VERDICT_GONE : VERDICT_NEW;
        row.energy.margin = row.time.margin = NAN;
    }
    return row;
}

/* By time, where no energy is known. It does not look at which side a run is on. */
static double weight_of(const struct sheet *sheet, const struct line *line)
{
    double joules = 0, seconds = 0;
    for (size_t run = 0; run < sheet->run_count; run++) {
        joules += line->cells[run].joules;
        seconds += fmax(line->cells[run].seconds, 0);
    }
    return isnan(joules) ? seconds : fmax(joules, 0);
}

static double size_of_change(const struct diff_row *row)
{
    const struct change *change =
        isnan(row->energy.after - row->energy.before) ? &row->time : &row->energy;
    return fmax(fabs(change->after - change->before), 0);
}

static int compare_rows(const void *left, const void *right)
{
    const struct diff_row *a = left, *b = right;
    if (!text_equal(a->kind, b->kind))
        return text_equal(a->kind, "total")   ? -1
               : text_equal(b->kind, "total") ? 1
                                              : strcmp(a->kind, b->kind);
    int by_size = COMPARE(size_of_change(b), size_of_change(a));
    return by_size ? by_size : strcmp(a->tally.name, b->tally.name);
}

static void compare_sheet(struct diff *diff, const struct sheet *sheet)
{
    const double rarest_chance = 1e-9;
    double all_weights = 0;
    for (size_t i = 1; i < sheet->lines.count; i++)
        all_weights += weight_of(sheet, &sheet->lines.items[i]);
    VEC_EACH (line, &sheet->lines) {
        bool total = line == sheet->lines.items;
        /* Half for its energy, and half for its time. */
        double chance = fmax(ROWS_CHANCE / 2 * weight_of(sheet, line) / all_weights, rarest_chance);
        VEC_PUSH(&diff->rows, compare_line(diff, line, total ? TOTAL_ENERGY_CHANCE : chance,
                                           total ? TOTAL_TIME_CHANCE : chance));
    }
    VEC_SORT(&diff->rows, compare_rows);
}

struct diff diff_compare(struct side before, struct side after, double drift_percent)
{
    struct diff diff = {before, after, drift_percent};
    struct sheet sheet = {.run_count = diff_run_count(&diff)};
    for (size_t run = 0; run < sheet.run_count; run++)
        enter_run(&sheet, run, diff_run(&diff, run));
    compare_sheet(&diff, &sheet);
    conditions_note(&diff);
    VEC_EACH (line, &sheet.lines)
        free(line->cells);
    VEC_FREE(&sheet.lines);
    intern_free(&sheet.keys);
    return diff;
}

void diff_free(struct diff *diff)
{
    VEC_FREE(&diff->rows);
    string_vec_free(&diff->notes);
}

#define CHANGE_COLUMNS(unit, member)                                                               \
    FIELD_AS(unit "_before", struct diff_row, member.before),                                      \
        FIELD_AS(unit "_percent", struct diff_row, member.percent),                                \
        FIELD_AS(unit "_margin", struct diff_row, member.margin),                                  \
        FIELD_AS(unit "_verdict", struct diff_row, member.verdict)

struct table diff_table(const struct diff *diff)
{
    static const struct field columns[] = {TALLY_COLUMNS,
                                           FIELD(struct diff_row, kind),
                                           FIELD(struct diff_row, calls_before),
                                           CHANGE_COLUMNS("seconds", time),
                                           CHANGE_COLUMNS("joules", energy),
                                           FIELD(struct diff_row, split),
                                           {0}};
    return (struct table){"rows", columns, diff->rows.items, diff->rows.count,
                          sizeof *diff->rows.items};
}
