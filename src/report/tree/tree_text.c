#include "report/tree/tree_text.h"

#include <math.h>

#include "report/views/kernel.h"
#include "report/views/throttling.h"
#include "symbol/kernel_names.h"

#define MAX_INDENT 24
#define DEFAULT_ROWS 60

struct outline {
    const tree_row_vec *rows;
    bool *shown;
    bool of_regions;
    bool has_self, has_waiting, has_cpu, has_clock;
};

static bool is_rest(const struct tree_row *row)
{
    return !kind_is_work(row->kind);
}

static size_t after_subtree(const tree_row_vec *rows, size_t index)
{
    size_t next = index + 1;
    while (next < rows->count && rows->items[next].depth > rows->items[index].depth)
        next++;
    return next;
}

/* Without a sensor, rows are weighed by time. */
static double weight_of(const struct tree_row *row)
{
    return isnan(row->tally.joules) ? fmax(row->tally.seconds, row->cpu_seconds) * 1e-9
                                    : row->tally.joules;
}

/* A library's frame with a single callee is hidden. A frame counts as the user's own, and is kept,
 * if it or its callee has a source line outside Python's packages. */
static bool is_pass_through(const struct outline *outline, size_t index)
{
    const tree_row_vec *rows = outline->rows;
    const struct tree_row *row = &rows->items[index];
    size_t end = after_subtree(rows, index);
    bool has_one_callee =
        end > index + 1 && after_subtree(rows, index + 1) == end && !(row->self_joules > 0);
    bool is_library = !*row->file || strstr(row->file, "-packages/");
    bool calls_from_library =
        has_one_callee && (!*row[1].file || strstr(row[1].file, "-packages/"));
    bool is_leafs_caller = end == index + 2;
    return !outline->of_regions && row->depth > 0 && row->kind != KIND_BACKWARD && is_library &&
           calls_from_library && !is_leafs_caller;
}

static int compare_weights(const void *left, const void *right, void *rows)
{
    size_t a = *(const size_t *)left, b = *(const size_t *)right;
    const struct tree_row *all = rows;
    int heavier = COMPARE(weight_of(&all[b]), weight_of(&all[a]));
    return heavier ? heavier : COMPARE(a, b);
}

/* Shows the heaviest rows. No child outweighs its parent, so they form a tree. Returns how many
 * rows are left out. */
static size_t choose_rows(struct outline *outline, size_t max_rows)
{
    const tree_row_vec *rows = outline->rows;
    size_t *order = new_array(rows->count, sizeof *order), count = 0;
    for (size_t i = 0; i < rows->count; i++) {
        outline->shown[i] = is_rest(&rows->items[i]);
        if (!outline->shown[i] && !is_pass_through(outline, i))
            order[count++] = i;
    }
    qsort_r(order, count, sizeof *order, compare_weights, rows->items);
    for (size_t i = 0; i < MIN(count, max_rows); i++) {
        const struct tree_row *row = &rows->items[order[i]];
        outline->shown[order[i]] = true;
        outline->has_self |= row->self_joules > 0 && row->self_joules < 0.999 * row->tally.joules;
        outline->has_waiting |= row->waiting_joules > 0;
        outline->has_clock |= row->mean_sm_mhz > 0;
        outline->has_cpu |= row->cpu_joules > 0 && row->cpu_joules < 0.999 * row->tally.joules;
    }
    free(order);
    return count - MIN(count, max_rows);
}

static void write_name(struct text_table *table, const void *item)
{
    struct grid *grid = &table->grid;
    const struct outline *outline = table->context;
    const struct tree_row *row = item;
    size_t depth = (size_t)row->depth;
    size_t step = outline->of_regions ? 2 : 1, indent = MIN(step * depth, MAX_INDENT);
    char *name = outline->of_regions
                     ? text_printable(row->tally.name)
                     : name_shorten(row->tally.name, TREE_NAME_WIDTH - (unsigned)indent);
    text_truncate(name, TREE_NAME_WIDTH - indent, (TREE_NAME_WIDTH - indent) / 3);
    /* Past the deepest indent, a number gives the depth. */
    if (step * depth > MAX_INDENT)
        grid_cell(grid, "%*zu %s", (int)indent - 1, depth, name);
    else
        grid_cell(grid, "%*s%s", (int)indent, "", name);
    free(name);
}

void tree_write_interval(struct grid *grid, enum basis basis, double joules, double low_j,
                         double high_j)
{
    if (basis == BASIS_SPLIT)
        grid_cell(grid, "~");
    else if (high_j > low_j)
        grid_cell(grid, "+- %s%s", format_interval(joules, low_j, high_j).text,
                  basis == BASIS_BORROWED ? " borrowed" : "");
    else
        grid_cell(grid, "%s", "");
}

static void write_interval(struct text_table *table, const void *item)
{
    const struct tree_row *row = item;
    tree_write_interval(&table->grid, row->basis, row->tally.joules, row->joules_low,
                        row->joules_high);
}

static void write_location(struct text_table *table, const void *item)
{
    const struct tree_row *row = item;
    if (isnan(row->line))
        grid_cell(&table->grid, "%s", "");
    else
        grid_cell(&table->grid, "%.40s:%.0f", basename(row->file), row->line);
}

static double part_if(bool wanted, const struct tree_row *row, double joules)
{
    return wanted && !is_rest(row) && joules > 0 ? joules : NAN;
}

static void add_row(struct text_table *table, struct tree_row row, size_t depth)
{
    const struct outline *outline = table->context;
    if (row.tally.calls == 0 && row.tally.seconds == 0)
        row.tally.calls = row.tally.seconds = NAN;
    row.depth = (int64_t)depth;
    row.self_joules = part_if(outline->has_self, &row, row.self_joules);
    row.waiting_joules = part_if(outline->has_waiting, &row, row.waiting_joules);
    row.cpu_joules = part_if(outline->has_cpu, &row, row.cpu_joules);
    if (!outline->has_clock)
        row.mean_sm_mhz = row.throttle_loss_seconds = NAN;
    text_table_add(table, &row);
}

static void print_tree(FILE *out, const struct profile *profile, struct outline outline,
                       size_t max_rows)
{
    const tree_row_vec *rows = outline.rows;
    outline.shown = new_array(rows->count, sizeof *outline.shown);
    size_t hidden = choose_rows(&outline, max_rows == SIZE_MAX ? DEFAULT_ROWS : max_rows);
    outline.has_clock = outline.has_clock && throttling_matters(profile);
    /* clang-format off */
    const struct text_column layout[] = {
        {"name", outline.of_regions ? "region" : "call path", write_name},
        {"calls", outline.of_regions ? "calls" : "launches"}, {"seconds"}, {"joules"},
        {.write = write_interval, .left = true}, SHARE_COLUMN, {"self_joules"}, {"waiting_joules"},
        {"cpu_joules"}, {"cpu_seconds"}, {"mean_sm_mhz"}, {"throttle_loss_seconds"},
        {"file", "at", write_location}, {0}};
    /* clang-format on */
    struct text_table table = {tree_columns, layout, profile->run.joules, &outline};
    VEC(int64_t) above = {0}; /* the depths of this row's ancestors that are shown */
    bool has_split = false;
    for (size_t i = 0; i < rows->count; i++) {
        while (above.count && *VEC_LAST(&above) >= rows->items[i].depth)
            above.count--;
        if (!outline.shown[i])
            continue;
        add_row(&table, rows->items[i], above.count);
        VEC_PUSH(&above, rows->items[i].depth);
        has_split |= rows->items[i].basis == BASIS_SPLIT;
    }
    text_table_print(&table, out);
    fputs(hidden || has_split ? "\n" : "", out);
    if (has_split)
        fputs(SPLIT_LEGEND, out);
    if (hidden)
        fprintf(out, "%s smaller rows are left out; `report -n` shows more, and CSV all\n",
                format_count(hidden).text);
    if (outline.has_clock)
        throttling_explain(out);
    VEC_FREE(&above);
    free(outline.shown);
}

void tree_print_regions(FILE *out, const struct profile *profile, size_t max_rows)
{
    print_tree(out, profile, (struct outline){region_rows(profile), .of_regions = true}, max_rows);
}

void tree_print_callpaths(FILE *out, const struct profile *profile, size_t max_rows)
{
    print_tree(out, profile, (struct outline){callpath_rows(profile)}, max_rows);
}
