#include "energy/window/class_budget.h"

#include "base/intern.h"

#define MAX_FURTHER_CLASSES 24
/* Of the window's work. A smaller kernel hardly misleads the fit. */
#define MIN_REFINED_SHARE 0.05

struct kernel_demand {
    uint32_t kernel;
    double work_s;
    int further_classes; /* its fine ones, less its wide ones */
};

static int compare_work(const void *left, const void *right)
{
    const struct kernel_demand *a = left, *b = right;
    return a->work_s != b->work_s ? COMPARE(b->work_s, a->work_s) : COMPARE(a->kernel, b->kernel);
}

static bool is_new(struct intern *seen, uint32_t number)
{
    size_t before = intern_count(seen);
    return intern_bytes(seen, &number, sizeof number) == before;
}

void class_budget_apply(const struct unknown *unknowns, struct window *window)
{
    struct intern kernels = {0}, fine = {0}, wide = {0}, refused = {0};
    VEC(struct kernel_demand) demands = {0};
    double all_s = 0;
    VEC_EACH (cell, &window->cells) {
        uint32_t kernel = unknowns[cell->class].kernel;
        uint32_t index = intern_bytes(&kernels, &kernel, sizeof kernel);
        VEC_EXTEND(&demands, (size_t)index + 1);
        struct kernel_demand *demand = &demands.items[index];
        demand->kernel = kernel;
        demand->work_s += cell->hint.work_s;
        demand->further_classes += is_new(&fine, cell->class) - is_new(&wide, cell->wide_class);
        all_s += cell->hint.work_s;
    }
    VEC_SORT(&demands, compare_work);
    int left = MAX_FURTHER_CLASSES;
    VEC_EACH (demand, &demands) {
        if (demand->further_classes <= (demand->work_s >= MIN_REFINED_SHARE * all_s ? left : 0))
            left -= MAX(demand->further_classes, 0);
        else
            intern_bytes(&refused, &demand->kernel, sizeof demand->kernel);
    }
    VEC_EACH (cell, &window->cells)
        if (intern_find(&refused, &unknowns[cell->class].kernel, sizeof(uint32_t)) != INTERN_ABSENT)
            cell->class = cell->wide_class;
    VEC_FREE(&demands);
    intern_free(&kernels);
    intern_free(&fine);
    intern_free(&wide);
    intern_free(&refused);
}
