#include <math.h>

#include "base/text.h"
#include "energy/matrix.h"
#include "view/cells.h"
#include "view/view.h"

#define STANDS_OUT 1.25 /* times the median */
#define NAME_WIDTH 40

/* Without a sensor, time has to do. */
static double size_of(const struct instance_row *row)
{
    return isnan(row->tally.joules) ? row->tally.seconds : row->tally.joules;
}

static double median_size(const struct profile *profile)
{
    double *sizes = new_array(profile->instances.count, sizeof *sizes);
    for (size_t i = 0; i < profile->instances.count; i++)
        sizes[i] = size_of(&profile->instances.items[i]);
    double median = vector_quantile(sizes, profile->instances.count, 0.5);
    free(sizes);
    return median;
}

void print_instance_rows(FILE *out, const struct profile *profile, size_t max_rows)
{
    const struct instance_row *first = profile->instances.items;
    bool paths_differ = false, threads_differ = false, fitted = false;
    VEC_EACH (row, &profile->instances) {
        paths_differ |= !text_equal(row->tally.name, first->tally.name);
        threads_differ |= row->thread != first->thread || !text_equal(row->host, first->host);
        fitted |= text_equal(row->basis, "fitted");
    }
    double median = median_size(profile);
    struct grid grid = {.alignments = "rlrrrrrrrrrrl"};
    grid_cells(&grid, "#", "region", "rank", "thread", "start", "launches", "time", "energy",
               "waiting", "CPU", "power", "energy each", "", NULL);
    for (const struct instance_row *row = first;
         row < first + MIN(profile->instances.count, max_rows); row++) {
        add_count(&grid, (double)row->instance);
        add_text(&grid, paths_differ ? row->tally.name : "", NAME_WIDTH);
        grid_number(&grid, row->rank, 0, "");
        grid_number(&grid, threads_differ ? row->thread : NAN, 0, "");
        grid_number(&grid, row->start_s, 3, " s");
        add_amounts(&grid, &row->tally);
        grid_cells(&grid, format_si(row->waiting_joules, "J").text,
                   format_si(row->cpu_joules, "J").text, format_si(row->watts, "W").text,
                   format_si(row->joules_per_unit, "J").text, NULL);
        grid_number(&grid, size_of(row) > STANDS_OUT * median ? size_of(row) / median : NAN, 1,
                    " times the median");
    }
    grid_print(&grid, out);
    fprintf(out, "\n%s instances, with a median of %s\n",
            format_count(profile->instances.count).text,
            isnan(first->tally.joules) ? format_seconds(median).text : format_si(median, "J").text);
    if (fitted)
        fputs("Those shorter than a few readings get the power of their kernels and of that "
              "moment.\n",
              out);
}
