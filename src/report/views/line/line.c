/* `--by line`: each kernel, below it its device functions, and below each function its lines. */
#include <math.h>

#include "report/views/line/line_table.h"
#include "symbol/kernel_names.h"

#define NAME_WIDTH 48
#define DEFAULT_KERNELS 10
#define MIN_SHARE 0.01 /* of its kernel, for a line or a function to be shown */

/* clang-format off */
static const struct text_column layout[] = {
    {"name", "kernel, function, line"}, {"calls", "samples"}, {"seconds"}, {"joules"}, SHARE_COLUMN,
    {"inlined_at"}, {"stalls"}, {0}};
/* clang-format on */

static void add_indented(struct text_table *table, struct line_row row, int indent)
{
    char *shorter = name_shorten(row.tally.name, NAME_WIDTH);
    char *name = new_string("%*s%s", indent, "", shorter);
    row.tally.name = name;
    text_table_add(table, &row);
    free(name);
    free(shorter);
}

/* Adds the sum of one function's rows, or of all rows if `function` is NULL. */
static void add_sum(struct text_table *table, const char *name, int indent,
                    const struct line_row *first, const struct line_row *end, const char *function)
{
    struct line_row sum = {{name, NAN, NAN, NAN}};
    for (const struct line_row *row = first; row < end; row++)
        if (!function || text_equal(row->function, function))
            tally_add(&sum.tally, &row->tally);
    add_indented(table, sum, indent);
}

static void add_function(struct text_table *table, const struct line_row *first,
                         const struct line_row *end, const char *function, bool named)
{
    if (named)
        add_sum(table, function, 2, first, end, function);
    for (const struct line_row *row = first; row < end; row++) {
        if (!text_equal(row->function, function) || row->kernel_share < MIN_SHARE)
            continue;
        add_indented(table, *row, named ? 4 : 2);
    }
}

static void add_kernel(struct text_table *table, const struct line_row *first,
                       const struct line_row *end)
{
    add_sum(table, *first->kernel ? first->kernel : first->tally.name, 0, first, end, NULL);

    for (const struct line_row *row = first; row < end && row->kernel_share >= MIN_SHARE; row++) {
        const struct line_row *earlier = first;
        while (!text_equal(earlier->function, row->function))
            earlier++;
        if (earlier == row)
            add_function(table, first, end, row->function, !text_equal(row->function, row->kernel));
    }
}

static void print(FILE *out, const struct profile *profile, size_t max_rows)
{
    struct text_table table = {line_table.columns, layout, profile->run.joules};
    size_t left = max_rows == SIZE_MAX ? DEFAULT_KERNELS : max_rows, hidden = 0;
    const struct line_row *last = line_rows(profile)->items + line_rows(profile)->count;
    for (const struct line_row *first = line_rows(profile)->items, *end; first < last;
         first = end) {
        for (end = first + 1;
             end < last && *first->kernel && text_equal(end->kernel, first->kernel);)
            end++;
        if (left || !*first->kernel)
            add_kernel(&table, first, end);
        else
            hidden++;
        left -= left > 0;
    }
    text_table_print(&table, out);
    fputs(
        "\nThe split within a kernel is a model: each sample of a warp is given the same energy.\n",
        out);
    if (hidden)
        fprintf(out, "%zu smaller kernels are left out; `report -n` shows more, and CSV all\n",
                hidden);
}

static void prepare(struct profile *profile, const struct view_request *request)
{
    (void)request;
    if (!line_rows(profile)->count)
        DIAGNOSE(&profile->notes, no_lines);
}

const struct view line_view = {.name = "line",
                               .tables = {&line_table},
                               .layout = layout,
                               .topics = TOPIC_LINES | TOPIC_KERNELS,
                               .build = line_table_build,
                               .prepare = prepare,
                               .print = print};
