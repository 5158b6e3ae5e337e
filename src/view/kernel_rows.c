/* The table of kernels. */
#include <math.h>

#include "base/text.h"
#include "base/units.h"
#include "symbol/kernel_names.h"
#include "view/cells.h"
#include "view/view.h"

#define NAME_WIDTH 52
#define MOST_GROUPS_EXPLAINED 5

static void add_kernel(struct grid *grid, const struct profile *profile,
                       const struct kernel_row *row)
{
    bool split = text_equal(row->basis, "split"), waits = text_equal(row->kind, "communication");
    char *name = name_shorten(row->tally.name, waits ? NAME_WIDTH - 7 : NAME_WIDTH);
    grid_cell(grid, "%s%s", *name ? name : "(unnamed)", waits ? " (comm)" : "");
    free(name);
    add_amounts(grid, &row->tally);
    if (split)
        grid_cell(grid, "~ %s", row->group);
    else if (isnan(row->joules_low))
        grid_cell(grid, "%s", "");
    else
        grid_cell(grid, "+- %s",
                  margin_of(row->tally.joules, row->joules_low, row->joules_high).text);
    add_share(grid, profile, row->tally.joules);
    grid_cell(grid, "%s", split ? "" : format_si(row->watts, "W").text);
}

static void add_remainder(struct grid *grid, const struct profile *profile, size_t from,
                          size_t until)
{
    struct tally sum = {.joules = NAN};
    for (size_t i = from; i < until; i++) {
        const struct tally *tally = &profile->kernels.items[i].tally;
        sum.calls += tally->calls;
        sum.seconds += tally->seconds;
        if (!isnan(tally->joules))
            sum.joules = fmax(sum.joules, 0) + tally->joules;
    }
    grid_cell(grid, "(%zu more)", until - from);
    add_amounts(grid, &sum);
    grid_cell(grid, "%s", "");
    add_share(grid, profile, sum.joules);
    grid_cell(grid, "%s", "");
}

static bool shows_group(const struct profile *profile, size_t shown, const char *group)
{
    for (size_t i = 0; i < shown; i++)
        if (text_equal(profile->kernels.items[i].basis, "split") &&
            text_equal(profile->kernels.items[i].group, group))
            return true;
    return false;
}

static void explain_groups(FILE *out, const struct profile *profile, size_t shown)
{
    size_t explained = 0;
    VEC_EACH (group, &profile->groups) {
        if (explained == MOST_GROUPS_EXPLAINED || !shows_group(profile, shown, group->tally.name))
            continue;
        char *text = new_string(
            "%s: %lld kernels that cannot be separated spent %s +- %s together, "
            "which is split by time",
            group->tally.name, (long long)group->kernels, format_si(group->tally.joules, "J").text,
            margin_of(group->tally.joules, group->joules_low, group->joules_high).text);
        fputs(explained++ ? "" : "\n", out);
        print_wrapped(out, "~ ", text);
        free(text);
    }
    if (shows_group(profile, shown, ""))
        fprintf(out, "%s~ too little of it ran to be measured, so it is given a typical power\n",
                explained ? "" : "\n");
}

void print_kernel_rows(FILE *out, const struct profile *profile, size_t max_rows)
{
    size_t work = 0;
    while (work < profile->kernels.count && kernel_row_is_work(&profile->kernels.items[work]))
        work++;
    size_t shown = work <= max_rows || work - max_rows == 1 ? work : max_rows;
    struct grid grid = {.alignments = "lrrrlrr"};
    grid_cells(&grid, "kernel", "calls", "time", "energy", "", "share", "power", NULL);
    for (size_t i = 0; i < shown; i++)
        add_kernel(&grid, profile, &profile->kernels.items[i]);
    if (shown < work)
        add_remainder(&grid, profile, shown, work);
    for (size_t i = work; i < profile->kernels.count; i++)
        add_kernel(&grid, profile, &profile->kernels.items[i]);
    grid_print(&grid, out);
    explain_groups(out, profile, shown);
}
