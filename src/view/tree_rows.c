/* Trees for people to read. */
#include <math.h>

#include "base/text.h"
#include "symbol/kernel_names.h"
#include "view/cells.h"
#include "view/view.h"

#define NAME_WIDTH 64
#define DEEPEST_INDENT 24
#define USUAL_ROWS 60
#define WORK_ROWS 10

struct outline {
    const tree_row_vec *rows;
    bool *shown;
    bool of_regions;
    bool has_self, has_waiting, has_cpu;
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

/* Without a sensor, time has to do. */
static double weight_of(const struct tree_row *row)
{
    return isnan(row->tally.joules) ? fmax(row->tally.seconds, row->cpu_seconds) * 1e-9
                                    : row->tally.joules;
}

/* A frame that only passes on to one other says little. Those of the user's own are kept as far as
 * they can be told: they have a source line, or their callee has. */
static bool only_passes_on(const struct outline *outline, size_t index)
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
    return !outline->of_regions && row->depth > 0 && is_library && calls_from_library &&
           !is_leafs_caller;
}

static int compare_weights(const void *left, const void *right, void *rows)
{
    size_t a = *(const size_t *)left, b = *(const size_t *)right;
    const struct tree_row *all = rows;
    int heavier = COMPARE(weight_of(&all[b]), weight_of(&all[a]));
    return heavier ? heavier : COMPARE(a, b);
}

/* The heaviest rows. No child outweighs its parent, so they hang together. Returns how many are
 * not. */
static size_t choose_rows(struct outline *outline, size_t max_rows)
{
    const tree_row_vec *rows = outline->rows;
    size_t *order = new_array(rows->count, sizeof *order), count = 0;
    for (size_t i = 0; i < rows->count; i++) {
        outline->shown[i] = is_rest(&rows->items[i]);
        if (!outline->shown[i] && !only_passes_on(outline, i))
            order[count++] = i;
    }
    qsort_r(order, count, sizeof *order, compare_weights, rows->items);
    for (size_t i = 0; i < MIN(count, max_rows); i++) {
        const struct tree_row *row = &rows->items[order[i]];
        outline->shown[order[i]] = true;
        outline->has_self |= row->self_joules > 0 && row->self_joules < 0.999 * row->tally.joules;
        outline->has_waiting |= row->waiting_joules > 0;
        outline->has_cpu |= row->cpu_joules > 0 && row->cpu_joules < 0.999 * row->tally.joules;
    }
    free(order);
    return count - MIN(count, max_rows);
}

static void add_name(struct grid *grid, const struct outline *outline, const struct tree_row *row,
                     size_t depth)
{
    size_t step = outline->of_regions ? 2 : 1, indent = MIN(step * depth, DEEPEST_INDENT);
    char *name = outline->of_regions ? text_printable(row->tally.name)
                                     : name_shorten(row->tally.name, NAME_WIDTH - (unsigned)indent);
    text_truncate(name, NAME_WIDTH - indent, (NAME_WIDTH - indent) / 3);
    /* Past the deepest indent, a number gives the depth. */
    if (step * depth > DEEPEST_INDENT)
        grid_cell(grid, "%*zu %s", (int)indent - 1, depth, name);
    else
        grid_cell(grid, "%*s%s", (int)indent, "", name);
    free(name);
}

static void add_joules(struct grid *grid, bool wanted, double joules)
{
    grid_cell(grid, "%s", wanted && joules > 0 ? format_si(joules, "J").text : "");
}

static void add_row(struct grid *grid, const struct profile *profile, const struct outline *outline,
                    const struct tree_row *row, size_t depth)
{
    struct tally tally = row->tally;
    if (tally.calls == 0 && tally.seconds == 0)
        tally.calls = tally.seconds = NAN;
    add_name(grid, outline, row, depth);
    add_amounts(grid, &tally);
    if (text_equal(row->basis, "split"))
        grid_cell(grid, "~");
    else if (row->joules_high > row->joules_low)
        grid_cell(grid, "+- %s", margin_of(tally.joules, row->joules_low, row->joules_high).text);
    else
        grid_cell(grid, "%s", "");
    add_share(grid, profile, tally.joules);
    add_joules(grid, outline->has_self && !is_rest(row), row->self_joules);
    add_joules(grid, outline->has_waiting && !is_rest(row), row->waiting_joules);
    add_joules(grid, outline->has_cpu && !is_rest(row), row->cpu_joules);
    grid_cell(grid, "%s", format_seconds(row->cpu_seconds).text);
    const char *slash = strrchr(row->file, '/');
    if (isnan(row->line))
        grid_cell(grid, "%s", "");
    else
        grid_cell(grid, "%.40s:%.0f", slash ? slash + 1 : row->file, row->line);
}

static void print_tree(FILE *out, const struct profile *profile, struct outline outline,
                       size_t max_rows)
{
    const tree_row_vec *rows = outline.rows;
    outline.shown = new_array(rows->count, sizeof *outline.shown);
    size_t hidden = choose_rows(&outline, max_rows == SIZE_MAX ? USUAL_ROWS : max_rows);
    struct grid grid = {.alignments = "lrrrlrrrrrl"};
    grid_cells(&grid, outline.of_regions ? "region" : "call path",
               outline.of_regions ? "calls" : "launches", "time", "energy", "", "share", "self",
               "waiting", "CPU", "CPU time", "at", NULL);
    VEC(int64_t) above = {0}; /* the depths of the rows that are shown around this one */
    bool has_split = false;
    for (size_t i = 0; i < rows->count; i++) {
        while (above.count && *VEC_LAST(&above) >= rows->items[i].depth)
            above.count--;
        if (!outline.shown[i])
            continue;
        add_row(&grid, profile, &outline, &rows->items[i], above.count);
        VEC_PUSH(&above, rows->items[i].depth);
        has_split |= text_equal(rows->items[i].basis, "split");
    }
    grid_print(&grid, out);
    fputs(hidden || has_split ? "\n" : "", out);
    if (has_split)
        fputs("~ too brief or too regular to be told from its neighbours, so split by time\n", out);
    if (hidden)
        fprintf(out, "%s smaller rows are left out; `report -n` shows more, and CSV all\n",
                format_count(hidden).text);
    VEC_FREE(&above);
    free(outline.shown);
}

static void print_rest(FILE *out, size_t count, size_t max_rows)
{
    if (count > max_rows)
        fprintf(out, "(%zu more; `report -n` shows them)\n", count - max_rows);
}

static void print_work(FILE *out, const struct profile *profile, size_t max_rows)
{
    struct grid grid = {.alignments = "lrlr"};
    grid_cells(&grid, "region", "work", "", "energy each", NULL);
    for (size_t i = 0; i < MIN(profile->work.count, max_rows); i++) {
        const struct work_row *row = &profile->work.items[i];
        add_text(&grid, row->tally.name, NAME_WIDTH);
        if (row->work < 1e9 && row->work == floor(row->work))
            add_count(&grid, row->work);
        else
            grid_cell(&grid, "%.3g", row->work);
        add_text(&grid, row->unit, NAME_WIDTH / 4);
        grid_cell(&grid, "%s", format_si(row->joules_per_unit, "J").text);
    }
    fputc('\n', out);
    grid_print(&grid, out);
    print_rest(out, profile->work.count, max_rows);
}

static void print_roofline(FILE *out, const struct profile *profile, size_t max_rows)
{
    struct grid grid = {.alignments = "lrrr"};
    size_t count = 0;
    VEC_EACH (row, &profile->regions) {
        if (isnan(row->roofline_joules) || ++count > max_rows)
            continue;
        if (count == 1)
            grid_cells(&grid, "region", "calls", "by the roofline", "each", NULL);
        add_text(&grid, row->path, NAME_WIDTH);
        add_count(&grid, row->tally.calls);
        grid_cells(&grid, format_si(row->roofline_joules, "J").text,
                   format_si(row->roofline_joules / fmax(row->tally.calls, 1), "J").text, NULL);
    }
    if (!count)
        return;
    fputc('\n', out);
    grid_print(&grid, out);
    print_rest(out, count, max_rows);
}

void print_region_rows(FILE *out, const struct profile *profile, size_t max_rows)
{
    print_tree(out, profile, (struct outline){&profile->regions, .of_regions = true}, max_rows);
    max_rows = max_rows == SIZE_MAX ? WORK_ROWS : max_rows;
    if (profile->work.count)
        print_work(out, profile, max_rows);
    print_roofline(out, profile, max_rows);
}

void print_callpath_rows(FILE *out, const struct profile *profile, size_t max_rows)
{
    print_tree(out, profile, (struct outline){&profile->callpaths}, max_rows);
}
