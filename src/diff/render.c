#include "diff/render.h"

#include <math.h>

#include "base/text.h"
#include "base/units.h"
#include "diff/diff_cost.h"
#include "diff/each/each_diff.h"
#include "diff/each/left_out.h"
#include "symbol/kernel_names.h"
#include "table/grid.h"
#include "table/notes.h"

#define NAME_WIDTH 44

static struct formatted format_amount(double value, bool is_time)
{
    return is_time ? format_seconds(value) : format_si(value, "J");
}

/* Five cells: before, after, the change, its margin, and the verdict. */
static void add_change(struct grid *grid, const struct change *change, bool is_time,
                       const char *remark)
{
    const double widest_percent = 1000;
    bool gone = change->verdict == VERDICT_GONE, added = change->verdict == VERDICT_NEW;
    double margin_percent = 100 * change->margin / change->before;
    grid_cells(grid, added ? "" : format_amount(change->before, is_time).text,
               gone ? "" : format_amount(change->after, is_time).text, NULL);
    if (gone || isnan(change->percent))
        grid_cell(grid, "%s", "");
    else
        grid_cell(grid, "%+.1f%%", change->percent);
    if (margin_percent < widest_percent)
        grid_cell(grid, "+- %.1f%%", margin_percent);
    else
        grid_cell(grid, "%s", "");
    grid_cell(grid, "%s%s",
              gone                                 ? "only before"
              : added                              ? "only after"
              : change->verdict != VERDICT_UNKNOWN ? verdict_labels[change->verdict]
                                                   : "unknown",
              remark);
}

static void add_totals(struct grid *grid, const char *heading, const struct diff_row *total,
                       const char *unit)
{
    grid_cells(grid, heading, "before", "after", "change", "", "", NULL);
    grid_cell(grid, "energy%s%s", *unit ? " / " : "", unit);
    add_change(grid, &total->energy, false, "");
    grid_cell(grid, "time%s%s", *unit ? " / " : "", unit);
    add_change(grid, &total->time, true, "");
}

static char *printable_name(const char *name)
{
    char *text = text_printable(name);
    text_truncate(text, NAME_WIDTH, NAME_WIDTH / 2);
    return text;
}

static void print_each(FILE *out, const struct each_diff *each)
{
    struct grid grid = {.alignments = "lrrrll"};
    char *region = printable_name(each->region),
         *unit = printable_name(each->unit ? each->unit : "");
    char *heading = new_string("each %s", region);
    add_totals(&grid, heading, &each->total, unit);
    if (change_is_real(&each->by_counts)) {
        grid_cell(&grid, "energy, by counts");
        add_change(&grid, &each->by_counts, false, ", by a model");
    }
    if (each->unit) {
        grid_cell(&grid, "%s", unit);
        grid_cell(&grid, "%.5g", each->work.before);
        grid_cell(&grid, "%.5g", each->work.after);
        grid_cell(&grid, "%+.1f%%", each->work.percent);
        grid_cells(&grid, "", "", NULL);
    }
    grid_print(&grid, out);
    free(heading);
    free(unit);
    free(region);
}

static void print_totals(FILE *out, const struct diff *diff)
{
    if (diff_is_per_instance(diff)) {
        print_each(out, diff->each);
        return;
    }
    struct grid grid = {.alignments = "lrrrll"};
    add_totals(&grid, "total", &diff->rows.items[0], "");
    grid_print(&grid, out);
}

/* Beside the totals, which a failure explains. */
static void print_endings(FILE *out, const struct diff *diff)
{
    for (size_t run = 0; run < diff_run_count(diff); run++) {
        const struct run_faults *faults = &diff->faults[run];
        if (!faults->texts[FAULT_FAILED])
            continue;
        char *text = new_string("%s (%s): %s", faults->name, diff_side_name(diff, run),
                                faults->texts[FAULT_FAILED]);
        print_wrapped(out, "", text);
        free(text);
    }
}

static char *kernel_label(const struct diff *diff, const char *name)
{
    const char **names = new_array(diff->rows.count, sizeof *names);
    size_t count = 0;
    VEC_EACH (row, &diff->rows)
        if (row->kind == DIFF_KERNEL)
            names[count++] = row->tally.name;
    char *distinct = name_without_common_fields(name, names, count);
    char *label = name_shorten(distinct, NAME_WIDTH);
    free(distinct);
    free(names);
    return label;
}

static void add_row(struct grid *grid, const struct diff *diff, const struct diff_row *row)
{
    const struct change *energy = &row->rest_energy, *time = &row->rest_time;
    bool by_time = isnan(energy->after - energy->before);
    char *name = row->kind == DIFF_KERNEL ? kernel_label(diff, row->tally.name)
                                          : text_printable(row->tally.name);
    const char *suffix = row->has_changed_parts ? " (rest)" : "";
    text_truncate(name, NAME_WIDTH - strlen(suffix), NAME_WIDTH / 2);
    grid_cell(grid, "%s%s", *name ? name : "(unnamed)", suffix);
    free(name);
    add_change(grid, by_time ? time : energy, by_time, row->split ? " ~" : "");
    if (!by_time && change_is_real(time) && !isnan(time->margin + time->percent))
        grid_cell(grid, "%+.1f%%", time->percent);
    else
        grid_cell(grid, "%s", "");
    /* Calls per instance or per unit of work may be fractions. */
    double calls_percent = 100 * (row->tally.calls / row->calls_before - 1);
    if (fabs(calls_percent) >= MIN_CHANGE_PERCENT && isfinite(calls_percent) &&
        !row->has_changed_parts && !isnan(time->margin + time->percent))
        grid_cell(grid, "%+.1f%%", calls_percent);
    else
        grid_cell(grid, "%s", "");
}

/* Whether other rows show all that changed in it. */
static bool is_repetition(const struct diff_row *row)
{
    return row->is_inside_change || (row->has_changed_parts && !diff_row_has_own_change(row));
}

/* Prints significant changes first. Returns whether any row shown is split by time. */
static bool print_kind(FILE *out, const struct diff *diff, enum diff_kind kind, size_t max_rows)
{
    struct grid grid = {.alignments = "lrrrllrr"};
    size_t shown = 0, hidden[2] = {0, 0};
    bool split = false;
    grid_cells(&grid, diff_kind_labels[kind], "before", "after", "change", "", "", "time", "calls",
               NULL);
    for (int real = 1; real >= 0; real--)
        VEC_EACH (row, &diff->rows) {
            if (row->kind != kind || is_repetition(row) || diff_row_has_own_change(row) != real)
                continue;
            if (shown == max_rows) {
                hidden[real]++;
                continue;
            }
            add_row(&grid, diff, row);
            split |= row->split;
            shown++;
        }
    if (!shown) {
        string_vec_free(&grid.cells);
        return false;
    }
    fputc('\n', out);
    grid_print(&grid, out);
    if (hidden[0] + hidden[1])
        fprintf(out, "(%zu more, of which %zu changed)\n", hidden[0] + hidden[1], hidden[1]);
    return split;
}

static void print_basis(FILE *out, const struct diff *diff)
{
    const char *also = diff_is_per_instance(diff) ? ", and for the scatter of the instances" : "";
    char *text =
        diff_has_repeats(diff)
            ? new_string("Means of %zu and %zu runs. A change is real beyond the margin (+-), "
                         "which comes from the spread between runs, and from an allowance of %g%% "
                         "for drift.%s",
                         diff->before.count, diff->after.count, diff->drift_percent,
                         diff_run_count(diff) < 6
                             ? " Three or more a side can make it much narrower."
                             : "")
            : new_string("One run a side. A change is real beyond the margin (+-), which allows "
                         "%g%% for drift between runs%s. "
                         "Several runs a side measure the drift: A1.erg A2.erg A3.erg --vs B1.erg "
                         "B2.erg B3.erg",
                         diff->drift_percent, also);
    fputc('\n', out);
    print_wrapped(out, "", text);
    free(text);
    if (diff->each && change_is_real(&diff->each->by_counts))
        print_wrapped(
            out, "",
            "The readings scatter too much to show the change. The model takes it from the "
            "number of launches and the length of the waits, since the launches themselves "
            "are as before.");
    if (!diff->each || diff_is_per_instance(diff))
        return;
    text = new_string("The rows are of whole runs; --each '%s' compares them in the steady state.",
                      diff->each->region);
    print_wrapped(out, "", text);
    free(text);
}

void diff_print_notes(FILE *out, const struct diff *diff)
{
    VEC_EACH (note, &diff->notes.all)
        print_wrapped(out, "warning: ", note->text);
}

void diff_print_table(FILE *out, const struct diff *diff, size_t max_rows)
{
    print_totals(out, diff);
    print_endings(out, diff);
    if (diff->each && !diff_is_per_instance(diff)) {
        fputc('\n', out);
        print_each(out, diff->each);
    }
    if (diff->each)
        left_out_print(out, diff);
    diff_cost_print(out, diff);
    bool split = print_kind(out, diff, DIFF_KERNEL, max_rows);
    print_kind(out, diff, DIFF_REGION, max_rows);
    print_basis(out, diff);
    if (split)
        print_wrapped(out, "~ ",
                      "its energy is split by time with other kernels', so a change may be theirs; "
                      "`record --replay` or `--dither` separates them");
    diff_print_notes(out, diff);
}

static json_t *runs_to_json(const struct diff *diff)
{
    static const struct field fields[] = {FIELD(struct run_row, exit_status),
                                          FIELD(struct run_row, signal),
                                          FIELD(struct run_row, ending),
                                          {0}};
    json_t *runs = json_array();
    for (size_t i = 0; i < diff_run_count(diff); i++) {
        const struct profile *profile = diff_run(diff, i);
        json_t *run = json_pack("{so ss sb}", "name", json_text(diff->faults[i].name), "side",
                                diff_side_name(diff, i), "complete", profile_is_complete(profile));
        json_array_append_new(runs, fields_to_json(fields, &profile->run, run));
    }
    return runs;
}

void diff_print_json(FILE *out, const struct diff *diff)
{
    struct table table = diff_table(diff), notes = notes_table(&diff->notes);
    json_t *json = json_pack("{sIsIsososo}", "runs_before", (json_int_t)diff->before.count,
                             "runs_after", (json_int_t)diff->after.count, "drift_percent",
                             diff_has_repeats(diff) ? json_null() : json_real(diff->drift_percent),
                             table.name, table_to_json(&table), notes.name, table_to_json(&notes));
    json_object_set_new(json, "runs", runs_to_json(diff));
    if (diff->each)
        left_out_add_json(json, diff);
    diff_cost_add_json(json, diff);
    json_print_and_free(out, json, REPORT_DIGITS);
}
