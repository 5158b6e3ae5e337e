#include "bench/stats/roofline.h"

#include <math.h>
#include <stdint.h>

#include "base/memory.h"
#include "energy/matrix.h"

const char *const term_metrics[TERM_COUNT] = {"joules_per_flop", "joules_per_byte",
                                              "joules_per_second"};

double roofline_joules(const struct roofline *model, const double amounts[TERM_COUNT])
{
    double joules = 0;
    for (enum term term = 0; term < TERM_COUNT; term++)
        joules += model->costs[term].value * amounts[term];
    return joules;
}

/* Each point's equation is divided by its joules, so its right side is 1. */
static struct roofline fit_without(const struct roofline_point *points, size_t count,
                                   size_t left_out)
{
    double gram[TERM_COUNT * TERM_COUNT] = {0}, costs[TERM_COUNT] = {0};
    for (size_t i = 0; i < count; i++) {
        double row[TERM_COUNT];
        if (i == left_out)
            continue;
        for (enum term term = 0; term < TERM_COUNT; term++)
            costs[term] += row[term] = points[i].amounts[term] / points[i].joules;
        matrix_add_gram(gram, row, 1, TERM_COUNT);
    }
    matrix_solve(gram, costs, TERM_COUNT);
    struct roofline model = {0};
    for (enum term term = 0; term < TERM_COUNT; term++)
        model.costs[term].value = costs[term];
    return model;
}

/* The leave-one-out fits that validate the model also give jackknife intervals for its terms. */
bool roofline_fit(struct roofline *model, struct roofline_point *points, size_t count)
{
    if (count < 2 * TERM_COUNT)
        return false;
    *model = fit_without(points, count, SIZE_MAX);
    struct running_stats term_stats[TERM_COUNT] = {{0}};
    for (size_t i = 0; i < count; i++) {
        struct roofline rest = fit_without(points, count, i);
        points[i].held_out_error = roofline_joules(&rest, points[i].amounts) / points[i].joules - 1;
        model->mean_error += fabs(points[i].held_out_error) / (double)count;
        model->worst_error = fmax(model->worst_error, fabs(points[i].held_out_error));
        for (enum term term = 0; term < TERM_COUNT; term++)
            running_stats_add(&term_stats[term], rest.costs[term].value);
    }
    for (enum term term = 0; term < TERM_COUNT; term++)
        model->costs[term] = measurement_within(
            model->costs[term].value,
            measurement_margin(measurement_of_stats(&term_stats[term])) * (double)(count - 1));
    return true;
}
