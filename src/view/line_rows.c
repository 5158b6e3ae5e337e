/* Each kernel, below it its device functions, and below each its lines. */
#include <math.h>

#include "base/text.h"
#include "symbol/kernel_names.h"
#include "view/cells.h"
#include "view/view.h"

#define NAME_WIDTH 48
#define USUAL_KERNELS 10
#define LEAST_SHARE 0.01 /* of its kernel, for a line or a function to be shown */

static void add_sum(struct grid *grid, const struct profile *profile, const char *name, int indent,
                    const struct line_row *first, const struct line_row *end, const char *function)
{
    struct tally sum = {0};
    for (const struct line_row *row = first; row < end; row++) {
        if (function && !text_equal(row->function, function))
            continue;
        sum.calls += row->tally.calls;
        sum.seconds += row->tally.seconds;
        sum.joules += row->tally.joules;
    }
    char *shorter = name_shorten(name, NAME_WIDTH);
    grid_cell(grid, "%*s%s", indent, "", shorter);
    free(shorter);
    add_amounts(grid, &sum);
    add_share(grid, profile, sum.joules);
}

static void add_function(struct grid *grid, const struct profile *profile,
                         const struct line_row *first, const struct line_row *end,
                         const char *function, bool named)
{
    if (named) {
        add_sum(grid, profile, function, 2, first, end, function);
        grid_cells(grid, "", "", NULL);
    }
    for (const struct line_row *row = first; row < end; row++) {
        if (!text_equal(row->function, function) || row->kernel_share < LEAST_SHARE)
            continue;
        add_sum(grid, profile, row->tally.name, named ? 4 : 2, row, row + 1, NULL);
        grid_cells(grid, row->inlined_at, row->stalls, NULL);
    }
}

static void add_kernel(struct grid *grid, const struct profile *profile,
                       const struct line_row *first, const struct line_row *end)
{
    add_sum(grid, profile, *first->kernel ? first->kernel : first->tally.name, 0, first, end, NULL);
    grid_cells(grid, "", "", NULL);
    for (const struct line_row *row = first; row < end && row->kernel_share >= LEAST_SHARE; row++) {
        const struct line_row *earlier = first;
        while (!text_equal(earlier->function, row->function))
            earlier++;
        if (earlier == row)
            add_function(grid, profile, first, end, row->function,
                         !text_equal(row->function, row->kernel));
    }
}

void print_line_rows(FILE *out, const struct profile *profile, size_t max_rows)
{
    struct grid grid = {.alignments = "lrrrrll"};
    grid_cells(&grid, "kernel, function, line", "samples", "time", "energy", "share", "inlined at",
               "stalls", NULL);
    size_t left = max_rows == SIZE_MAX ? USUAL_KERNELS : max_rows, hidden = 0;
    const struct line_row *last = profile->lines.items + profile->lines.count;
    for (const struct line_row *first = profile->lines.items, *end; first < last; first = end) {
        for (end = first + 1;
             end < last && *first->kernel && text_equal(end->kernel, first->kernel);)
            end++;
        if (left || !*first->kernel)
            add_kernel(&grid, profile, first, end);
        else
            hidden++;
        left -= left > 0;
    }
    grid_print(&grid, out);
    fputs(
        "\nThe split within a kernel is a model: each sample of a warp is given the same energy.\n",
        out);
    if (hidden)
        fprintf(out, "%zu smaller kernels are left out; `report -n` shows more, and CSV all\n",
                hidden);
}
