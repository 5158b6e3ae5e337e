#include "diff/unequal_work.h"

#include <math.h>

#include "base/units.h"
#include "diff/each/each.h"
#include "report/steady/step_region.h"
#include "report/tree/tree_row.h"
#include "report/views/kernel.h"

#define MAX_DIFFERENCE 0.01

static const struct tree_row *find_region(const struct profile *profile, const char *path)
{
    VEC_EACH (row, region_rows(profile))
        if (text_equal(row->path, path))
            return row;
    return NULL;
}

/* The largest region that declares work, within a region if that is not NULL. */
static const struct tree_row *find_work(const struct profile *profile, const char *within)
{
    const struct tree_row *largest = NULL;
    char *inner = new_string("%s" PATH_SEPARATOR, within ? within : "");
    VEC_EACH (row, region_rows(profile))
        if (row->work > 0 && (!within || strstr(row->path, inner)) &&
            (!largest || row->tally.joules > largest->tally.joules))
            largest = row;
    free(inner);
    return largest;
}

/* The means of each side. */
struct amounts {
    struct running_stats sides[2];
};

static void add_amount(struct amounts *amounts, const struct diff *diff, size_t run, double amount)
{
    running_stats_add(&amounts->sides[run >= diff->before.count], amount);
}

static bool differ(const struct amounts *amounts)
{
    return fabs(amounts->sides[1].mean / amounts->sides[0].mean - 1) > MAX_DIFFERENCE;
}

static struct formatted format_amount(const struct amounts *amounts, size_t side)
{
    struct formatted text;
    double mean = amounts->sides[side].mean;
    if (mean == floor(mean) && mean < 1e12)
        return format_count((uint64_t)mean);
    SET_TEXT(text.text, "%.4g", mean);
    return text;
}

/* NaN unless all runs declare it alike. */
static struct amounts work_of(const struct diff *diff, const struct tree_row *like,
                              bool per_instance)
{
    struct amounts amounts = {0};
    for (size_t run = 0; run < diff_run_count(diff); run++) {
        const struct tree_row *row = find_region(diff_run(diff, run), like->path);
        double work = row && row->work > 0 && text_equal(row->unit, like->unit) ? row->work : NAN;
        add_amount(&amounts, diff, run,
                   per_instance ? work / steady_instance_count(&diff->each->runs[run]) : work);
    }
    return amounts;
}

/* Work that a nested region declares is not the instance's own, so it is not divided by. */
static void check_instances(struct diff *diff)
{
    const struct tree_row *row = find_work(diff_run(diff, 0), diff->each->region);
    if (!row || diff->each->unit)
        return;
    struct amounts amounts = work_of(diff, row, true);
    if (differ(&amounts))
        DIAGNOSE(&diff->notes, instances_unequal, diff->each->region,
                 format_amount(&amounts, 0).text, row->unit, format_amount(&amounts, 1).text,
                 row->path);
}

/* Returns whether the amounts are known. */
static bool check_amounts(struct diff *diff, struct amounts amounts, const char *what,
                          const char *where)
{
    if (differ(&amounts))
        DIAGNOSE(&diff->notes, work_unequal, format_amount(&amounts, 0).text, what, where,
                 format_amount(&amounts, 1).text);
    return !isnan(amounts.sides[0].mean + amounts.sides[1].mean);
}

static struct amounts instances_of(const struct diff *diff, const char *path)
{
    struct amounts amounts = {0};
    for (size_t run = 0; run < diff_run_count(diff); run++) {
        const struct tree_row *row = find_region(diff_run(diff, run), path);
        add_amount(&amounts, diff, run, row ? row->tally.calls : NAN);
    }
    return amounts;
}

/* Without regions, a faster version shows by fitting more launches into the range. */
static void check_launches(struct diff *diff)
{
    const struct diff_row *largest = NULL;
    VEC_EACH (row, &diff->rows)
        if (row->kind == DIFF_KERNEL && row->calls_before > 0 && row->tally.calls > 0 &&
            (!largest || row->time.before > largest->time.before))
            largest = row;
    if (largest)
        check_amounts(diff,
                      (struct amounts){{{1, largest->calls_before}, {1, largest->tally.calls}}},
                      "launches", "the largest kernel");
}

void diff_check_work(struct diff *diff, bool has_range)
{
    if (diff->each)
        check_instances(diff);
    if (diff_is_per_instance(diff))
        return;
    const struct tree_row *work = find_work(diff_run(diff, 0), NULL);
    if (work && check_amounts(diff, work_of(diff, work, false), work->unit, work->path))
        return;
    const char *steps = steady_step_region(diff_run(diff, 0));
    if (steps && check_amounts(diff, instances_of(diff, steps), "instances", steps))
        return;
    if (has_range)
        check_launches(diff);
}
