#include "energy/pooling/pooled_classes.h"

#include <math.h>

/* Of power above idle against the SM clock: about 1 if memory sets the pace, and 2 or more if not.
 */
#define CLOCK_EXPONENT_MEAN 1.5
#define CLOCK_EXPONENT_SD 0.7
#define KNOWN_FLOOR_SD 0.004 /* of the power limit */
#define MIN_DRIFT_SCALE 0.1

/* How far a power in the program may be from its bursts, as relative standard deviations: for all
 * kernels together, and for each. Another recording adds another board's sensor, and other data. */
static const struct {
    double family, kernel;
} known_errors[] = {[FAMILY_REPLAYED] = {0.02, 0.02}, [FAMILY_BORROWED] = {0.04, 0.03}};

size_t pooled_slot(const struct pooled_classes *classes, const struct window_stats *stats,
                   size_t column)
{
    return intern_find(&classes->pool->slots, &stats->column_class[column], sizeof(uint32_t));
}

/* Disjoint sets of kernels and processes. */
struct sets {
    struct intern members;
    VEC(uint32_t) parents;
};

static uint32_t root_of(struct sets *sets, bool is_process, uint32_t number)
{
    uint32_t key[] = {is_process, number}, at = intern_bytes(&sets->members, key, sizeof key);
    if (at == sets->parents.count)
        VEC_PUSH(&sets->parents, at);
    uint32_t *parents = sets->parents.items;
    while (parents[at] != at)
        at = parents[at] = parents[parents[at]];
    return at;
}

/* Processes that have a kernel in common are in one group. */
static void group_by_process(struct pooled_classes *pooled, const struct classes *classes)
{
    struct sets sets = {0};
    VEC_EACH (history, &classes->shapes) {
        const struct shape *shape = &history->shape;
        if (shape->role != ROLE_WORK && shape->role != ROLE_WAITING)
            continue;
        uint32_t kernel = root_of(&sets, false, shape->kernel);
        uint32_t process = root_of(&sets, true, shape->process);
        sets.parents.items[kernel] = process;
    }
    struct intern roots = {0};
    for (struct pooled_class *class = pooled->items; class < pooled->items + pooled->count;
         class ++) {
        enum unknown_kind kind = class->unknown.kind;
        /* A class that only the history knows has no process. */
        if (class->unknown.kernel == NO_KERNEL || !(class->column_s > 0) ||
            (kind != UNKNOWN_WORK && kind != UNKNOWN_WAITING))
            continue;
        uint32_t root = root_of(&sets, false, class->unknown.kernel);
        class->process_group = intern_bytes(&roots, &root, sizeof root) + 1;
    }
    pooled->process_groups = intern_count(&roots);
    intern_free(&roots);
    intern_free(&sets.members);
    VEC_FREE(&sets.parents);
}

struct pooled_classes pooled_classes_make(const struct pool *pool, const struct classes *classes,
                                          double limit_w, double idle_w)
{
    struct pooled_classes pooled = {pool, limit_w, idle_w, .count = intern_count(&pool->slots)};
    pooled.items = new_array(pooled.count, sizeof *pooled.items);
    VEC_EACH (stats, &pool->windows)
        VEC_EACH (cell, &stats->cells) {
            struct pooled_class *class = &pooled.items[pooled_slot(&pooled, stats, cell->column)];
            class->column_s += cell->column_s;
            /* A cell's hint also counts its launches in the window's margins. */
            if (cell->hint.work_s > 0)
                hint_add(&class->hint, &cell->hint, cell->work_s / cell->hint.work_s);
            exposure_add(&class->exposure, &cell->exposure, stats->locked);
            class->clocked_s += stats->median_mhz > 0 ? cell->work_s : 0;
            class->log_mhz_s += stats->median_mhz > 0 ? cell->work_s * log(stats->median_mhz) : 0;
        }
    double clocked_s = 0, log_mhz_s = 0;
    for (uint32_t slot = 0; slot < pooled.count; slot++) {
        struct pooled_class *class = &pooled.items[slot];
        class->unknown = classes->unknowns.items[pool_class_at(pool, slot)];
        if (slot == CLASS_MINOR || !(class->hint.work_s > 0))
            class->hint.basis = BASIS_NONE;
        class->shape_holds = class->unknown.kind == UNKNOWN_WORK && class->hint.work_s > 0;
        class->known_holds = class->hint.basis != BASIS_NONE;
        clocked_s += class->clocked_s;
        log_mhz_s += class->log_mhz_s;
    }
    pooled.mean_mhz = exp(log_mhz_s / fmax(clocked_s, 1e-30));
    group_by_process(&pooled, classes);
    return pooled;
}

void pooled_find_siblings(struct pooled_classes *classes)
{
    for (struct pooled_class *a = classes->items; a < classes->items + classes->count; a++)
        for (struct pooled_class *b = classes->items; b < a; b++)
            if (pooled_same_kernel(a, b))
                a->has_siblings = b->has_siblings = true;
}

static struct power_prior shape_prior(struct power_prior prior, const struct power_hint *hint)
{
    prior.mean_w *= hint_activity(hint);
    prior.family_sd_w *= hint_activity(hint);
    prior.kernel_sd_w *= hint_spread(hint);
    prior.class_sd_w *= hint_spread(hint);
    prior.drift_scale = hint_spread(hint);
    return prior;
}

static struct power_prior known_prior(const struct pooled_classes *classes,
                                      const struct pooled_class *class)
{
    const struct power_hint *hint = &class->hint;
    bool clocked = hint->clocked_s > 0 && class->clocked_s > 0;
    double log_clock_ratio =
        clocked ? class->log_mhz_s / class->clocked_s - hint->log_mhz_s / hint->clocked_s : 0;
    double factor = exp(CLOCK_EXPONENT_MEAN * log_clock_ratio) / hint->work_s;
    double watts = factor * fmax(hint->known_j, 0);
    enum prior_family family = hint->basis == BASIS_BORROWED ? FAMILY_BORROWED : FAMILY_REPLAYED;
    double clock_error = CLOCK_EXPONENT_SD * log_clock_ratio;
    double measurement_sd_w = hypot(factor * hint->known_sd_j, KNOWN_FLOOR_SD * classes->limit_w);
    return (struct power_prior){
        .mean_w = watts,
        .family_sd_w = watts * hypot(known_errors[family].family, clock_error / 2),
        .kernel_sd_w =
            watts * hypot(hypot(known_errors[family].kernel, clock_error), class->widened_by),
        .class_sd_w = measurement_sd_w,
        .drift_scale = fmax(watts / classes->limit_w, MIN_DRIFT_SCALE),
        .family = family,
        .kernel = class->unknown.kernel};
}

struct power_prior *pooled_priors(const struct pooled_classes *classes, enum prior_source best)
{
    struct power_prior *priors = new_array(classes->count, sizeof *priors);
    for (size_t slot = 0; slot < classes->count; slot++) {
        const struct pooled_class *class = &classes->items[slot];
        priors[slot] = prior_broad(class->unknown, classes->limit_w, classes->idle_w);
        if (best >= PRIOR_KNOWN && class->known_holds)
            priors[slot] = known_prior(classes, class);
        else if (best >= PRIOR_SHAPE && class->shape_holds)
            priors[slot] = shape_prior(priors[slot], &class->hint);
    }
    return priors;
}
