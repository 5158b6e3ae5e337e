/* The readings determine only differences between origins. So an origin is judged by its contrast:
 * its mean factor, less that of the other launches of the same classes. */
#include "energy/origins/separate.h"

#include <math.h>

#include "energy/matrix.h"
#include "energy/origins/origin_factors.h"

#define MIN_CONTRAST_SDS 3.0
#define MIN_CONTRAST 0.03
#define MIN_FACTOR 0.05
#define UNAPPLIED_SEED 0

struct separation {
    struct window *window;
    const struct fit *fit;
    struct origin_groups groups;
    size_t size;      /* the number of groups */
    double *joules;   /* above idle: column by group */
    double *column_j; /* their sums */
    struct origin_factors factors;
    double *applied; /* the d that each group gets */
};

static double cell_joules(const struct separation *all, const struct cell *cell)
{
    return origin_cell_watts(all->fit, cell) * cell->hint.work_s;
}

static void sum_joules(struct separation *all)
{
    const struct window *window = all->window;
    all->joules = new_array(window->column_count * all->size, sizeof *all->joules);
    all->column_j = new_array(window->column_count, sizeof *all->column_j);
    for (size_t i = 0; i < window->cells.count; i++) {
        const struct cell *cell = &window->cells.items[i];
        uint32_t group = origin_groups_of_cell(&all->groups, window, i);
        if (group == NO_GROUP)
            continue;
        all->joules[cell->column * all->size + group] += cell_joules(all, cell);
        all->column_j[cell->column] += cell_joules(all, cell);
    }
}

/* Whether the contrast of a group, with those inside it, is clearly not zero. If so, this also
 * gives their mean d. */
static bool stands_out(const struct separation *all, uint32_t outer, double *mean)
{
    size_t size = all->size;
    double *inside = new_array(size, sizeof *inside), *weights = new_array(size, sizeof *weights);
    for (uint32_t group = outer; group < size; group++)
        inside[group] = origin_groups_contains(&all->groups, outer, group);
    double shared_j = 0, own_j = 0, weighted_j = 0;
    for (size_t column = 0; column < all->window->column_count; column++) {
        const double *joules = all->joules + column * size;
        double inside_j = vector_dot(joules, inside, size);
        if (!(inside_j > 0))
            continue;
        double share = inside_j / all->column_j[column];
        shared_j += inside_j * (1 - share);
        own_j += inside_j;
        for (size_t group = 0; group < size; group++) {
            weights[group] += joules[group] * (inside[group] - share);
            weighted_j += joules[group] * inside[group] * all->factors.mean[group];
        }
    }
    double *variance = matrix_sandwich(weights, all->factors.covariance, 1, size);
    double contrast_j = fabs(vector_dot(weights, all->factors.mean, size));
    bool differs = shared_j > 1e-6 * own_j && contrast_j > MIN_CONTRAST * shared_j &&
                   contrast_j > MIN_CONTRAST_SDS * sqrt(*variance);
    if (differs)
        *mean = weighted_j / own_j;
    free(inside);
    free(weights);
    free(variance);
    return differs;
}

/* A contrast that may be noise is not applied, since most origins draw alike. */
static void choose_factors(struct separation *all)
{
    all->applied = new_array(all->size, sizeof *all->applied);
    for (uint32_t group = 1; group < all->size; group++) {
        double mean;
        all->applied[group] = stands_out(all, group, &mean)
                                  ? fmax(mean, MIN_FACTOR - 1)
                                  : all->applied[all->groups.groups.items[group].parent];
    }
}

/* A new array: the error of each origin's d. It has the posterior's error, the part of the mean
 * that was not applied, and the prior of the origins that have no group. */
static struct error_draws *origin_errors(struct separation *all)
{
    uint64_t *seeds = new_array(all->size, sizeof *seeds);
    for (size_t group = 0; group < all->size; group++)
        seeds[group] = all->groups.groups.items[group].seed;
    struct error_draws *of_groups = draws_correlated(all->factors.covariance, seeds, all->size);
    struct error_draws unapplied = draws_from_seed(UNAPPLIED_SEED);
    struct error_draws *errors = new_array(all->groups.origins.count, sizeof *errors);
    for (size_t i = 1; i < all->groups.origins.count; i++) {
        const struct present_origin *origin = &all->groups.origins.items[i];
        errors[i] = origin->has_group ? of_groups[origin->group] : errors[origin->parent];
        struct error_draws own = draws_from_seed(origin->seed);
        if (origin->has_group)
            draws_add(&errors[i], &unapplied,
                      all->factors.mean[origin->group] - all->applied[origin->group]);
        else if (origin->distinct)
            draws_add(&errors[i], &own, ORIGIN_SD);
    }
    free(seeds);
    free(of_groups);
    return errors;
}

/* The errors of one class's cells add up to zero, since its total has an error of its own. */
static void set_cell_errors(struct separation *all)
{
    struct window *window = all->window;
    struct error_draws *errors = origin_errors(all);
    struct error_draws *means = new_array(window->column_count, sizeof *means);
    for (size_t i = 0; i < window->cells.count; i++) {
        const struct cell *cell = &window->cells.items[i];
        if (all->column_j[cell->column] > 0)
            draws_add(&means[cell->column], &errors[all->groups.origin_of_cell[i]],
                      cell_joules(all, cell) / all->column_j[cell->column]);
    }
    free(window->cell_errors);
    window->cell_errors = new_array(window->cells.count, sizeof *window->cell_errors);
    for (size_t i = 0; i < window->cells.count; i++) {
        const struct cell *cell = &window->cells.items[i];
        double watts = all->column_j[cell->column] > 0 ? origin_cell_watts(all->fit, cell) : 0;
        draws_add(&window->cell_errors[i], &errors[all->groups.origin_of_cell[i]], watts);
        draws_add(&window->cell_errors[i], &means[cell->column], -watts);
    }
    free(errors);
    free(means);
}

/* Returns the share of the energy above idle that moved. */
static double scale_cells(const struct separation *all)
{
    double moved_j = 0, all_j = 0;
    for (size_t i = 0; i < all->window->cells.count; i++) {
        struct cell *cell = &all->window->cells.items[i];
        double joules = cell_joules(all, cell), column_j = all->column_j[cell->column];
        all_j += joules;
        if (!(column_j > 0))
            continue;
        double mean =
            vector_dot(all->joules + cell->column * all->size, all->applied, all->size) / column_j;
        double factor =
            (1 + all->applied[origin_groups_of_cell(&all->groups, all->window, i)]) / (1 + mean);
        cell->column_scale *= factor;
        moved_j += fabs(factor - 1) * joules / 2;
    }
    return all_j > 0 ? moved_j / all_j : 0;
}

double origins_separate(struct window *window, const struct fit *fit, bool with_rivals)
{
    if (!window->config->origins)
        return 0;
    struct separation all = {window, fit, origin_groups_make(window)};
    all.size = all.groups.groups.count;
    double moved_share = 0;
    if (all.size > 1) {
        sum_joules(&all);
        all.factors = origin_factors_fit(&all.groups, window, fit, with_rivals);
        choose_factors(&all);
        if (window->config->origins->wants_errors)
            set_cell_errors(&all);
        moved_share = scale_cells(&all);
    }
    free(all.joules);
    free(all.column_j);
    free(all.applied);
    origin_factors_free(&all.factors);
    origin_groups_free(&all.groups);
    return moved_share;
}
