#include "energy/pooling/class_errors.h"

static bool has_kernel_of_several_classes(const struct pooled_classes *classes)
{
    for (size_t slot = 0; slot < classes->count; slot++)
        if (classes->items[slot].has_siblings)
            return true;
    return false;
}

/* A new array: the error of each class's watts, less that of its kernel's mean. */
static struct error_draws *errors_within_kernels(const struct solution *solution)
{
    const struct pooled_classes *classes = solution->classes;
    uint64_t *seeds = new_array(classes->count, sizeof *seeds);
    for (uint32_t slot = 0; slot < classes->count; slot++)
        seeds[slot] = pool_class_at(classes->pool, slot);
    double *covariance = solution_covariance(solution, solution_class_means(classes));
    struct error_draws *whole = draws_correlated(covariance, seeds, classes->count);
    struct error_draws *within = new_array(classes->count, sizeof *within);
    for (size_t a = 0; a < classes->count; a++) {
        double kernel_s = 0;
        for (size_t b = 0; b < classes->count; b++)
            if (pooled_same_kernel(&classes->items[a], &classes->items[b]))
                kernel_s += classes->items[b].column_s;
        for (size_t b = 0; kernel_s > 0 && b < classes->count; b++)
            if (pooled_same_kernel(&classes->items[a], &classes->items[b]))
                draws_add(&within[a], &whole[b], (a == b) - classes->items[b].column_s / kernel_s);
    }
    free(seeds);
    free(covariance);
    free(whole);
    return within;
}

void class_errors_enter(const struct solution *solution, struct ledger *ledger)
{
    const struct pooled_classes *classes = solution->classes;
    if (!has_kernel_of_several_classes(classes))
        return;
    struct error_draws *errors = errors_within_kernels(solution);
    VEC_EACH (stats, &classes->pool->windows)
        VEC_EACH (cell, &stats->cells)
            ledger_add_error(ledger, cell->account,
                             &errors[pooled_slot(classes, stats, cell->column)], cell->column_s);
    free(errors);
}
