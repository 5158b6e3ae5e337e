/* An information filter (Anderson and Moore, Optimal Filtering, 1979, section 6.3). The history
 * drifts from the pool as any window does, so the powers take a random walk from pool to pool. */
#include "energy/pooling/history.h"

#include <math.h>

#include "energy/matrix.h"

/* Of the evidence, at each update. It then never outweighs a full pool's; see pool.c. */
#define KEPT_SHARE (1 - 1.0 / 30)
#define MIN_WORK_SHARE 1e-5 /* a class with less of the recent work is retired */
/* A history is contradicted by a miss of both these shares: of the energy above idle, and of the
 * power limit. */
#define MAX_MISS_SHARE 0.05
#define MAX_MISS_OF_LIMIT 0.01

/* Numbers the history's kernels as this estimator does. Those that it has not met get numbers that
 * no kernel has. */
struct kernel_numbers {
    struct intern by_hash, by_number;
    VEC(uint32_t) numbers;
    VEC(uint64_t) hashes;
};

static void add_kernel(struct kernel_numbers *all, uint64_t hash, uint32_t number)
{
    if (intern_bytes(&all->by_hash, &hash, sizeof hash) == all->numbers.count)
        VEC_PUSH(&all->numbers, number);
    if (intern_bytes(&all->by_number, &number, sizeof number) == all->hashes.count)
        VEC_PUSH(&all->hashes, hash);
}

static uint32_t number_of(struct kernel_numbers *all, uint64_t hash)
{
    if (intern_find(&all->by_hash, &hash, sizeof hash) == INTERN_ABSENT)
        add_kernel(all, hash, NO_KERNEL - (uint32_t)all->numbers.count);
    return all->numbers.items[intern_find(&all->by_hash, &hash, sizeof hash)];
}

static struct window_stats window_of(const struct fit_history *history, struct classes *classes,
                                     struct kernel_numbers *kernels)
{
    size_t count = history->class_count;
    struct window_stats stats = {
        .median_mhz = history->mean_mhz,
        .column_count = count,
        .likelihood = {copy_array(history->information, count * count, sizeof(double)),
                       copy_array(history->information_vector, count, sizeof(double))}};
    for (size_t c = 0; c < count; c++) {
        const struct history_class *class = &history->classes[c];
        struct class_key key = {number_of(kernels, class->kernel_hash), class->role,
                                class->threads_bin, class->duration_bin, class->basis};
        stats.column_class[c] = classes_find(classes, key, (enum unknown_kind) class->kind);
    }
    return stats;
}

uint64_t *history_join(struct pool *pool, struct classes *classes,
                       const struct fit_history *history)
{
    struct kernel_numbers kernels = {0};
    add_kernel(&kernels, 0, NO_KERNEL);
    VEC_EACH (shape, &classes->shapes)
        add_kernel(&kernels, shape->shape.kernel_hash, shape->shape.kernel);
    struct window_stats stats = window_of(history, classes, &kernels);
    pool_add(pool, &stats);

    uint64_t *hashes = new_array(intern_count(&pool->slots), sizeof *hashes);
    for (uint32_t slot = 0; slot < intern_count(&pool->slots); slot++) {
        uint32_t kernel = classes->unknowns.items[pool_class_at(pool, slot)].kernel;
        hashes[slot] =
            kernels.hashes.items[intern_find(&kernels.by_number, &kernel, sizeof kernel)];
    }
    intern_free(&kernels.by_hash);
    intern_free(&kernels.by_number);
    VEC_FREE(&kernels.numbers);
    VEC_FREE(&kernels.hashes);
    return hashes;
}

void history_describe(struct pooled_classes *pooled, const struct fit_history *history)
{
    const struct window_stats *joined = VEC_LAST(&pooled->pool->windows);
    for (size_t c = 0; c < history->class_count; c++) {
        size_t slot = pooled_slot(pooled, joined, c);
        struct pooled_class *class = &pooled->items[slot];
        exposure_add_sums(&class->exposure, &history->classes[c].exposure, 1);
        if (slot <= CLASS_MINOR)
            continue;
        /* A known power is for the self-check to judge, which needs launches of it. */
        enum basis basis = class->hint.basis;
        hint_add(&class->hint, &history->classes[c].hint, 1);
        class->hint.basis = basis;
        class->shape_holds = class->unknown.kind == UNKNOWN_WORK && class->hint.work_s > 0;
    }
}

void history_lend_response_errors(struct pool *pool, const struct fit_history *history)
{
    const struct window_stats *joined = VEC_LAST(&pool->windows);
    VEC_EACH (stats, &pool->windows)
        VEC_EACH (cell, &stats->cells)
            for (size_t c = 0; c < joined->column_count; c++)
                if (joined->column_class[c] == stats->column_class[cell->column])
                    cell->response_sd_w = history->classes[c].response_sd_w;
}

bool history_withdraw_if_contradicted(struct pool *pool, const struct solution *solution)
{
    double change_j = 0, dynamic_j = 0, seconds = 0;
    for (size_t w = 0; w < pool->windows.count; w++) {
        const struct window_stats *stats = &pool->windows.items[w];
        double *watts = solution_window_watts(solution, w);
        VEC_EACH (cell, &stats->cells) {
            size_t slot = pooled_slot(solution->classes, stats, cell->column);
            double pooled_w = solution->watts[slot] - solution->confused_w[slot];
            change_j += cell->own_s * (watts[IDLE_COLUMN] - solution->watts[CLASS_IDLE]);
            change_j += slot > CLASS_MINOR ? cell->column_s * (watts[cell->column] - pooled_w) : 0;
            dynamic_j += cell->column_s * watts[cell->column];
        }
        for (size_t state = 0; state < STATE_COUNT; state++)
            seconds += stats->idle_seconds[state];
        VEC_EACH (cell, &stats->cells)
            seconds += cell->own_s;
        free(watts);
    }
    /* Both sides drift alike, so the pool's powers lie about halfway between them. */
    double miss_j = 2 * fabs(change_j);
    if (miss_j <=
        fmax(MAX_MISS_SHARE * dynamic_j, MAX_MISS_OF_LIMIT * solution->classes->limit_w * seconds))
        return false;
    const struct window_stats *joined = VEC_LAST(&pool->windows);
    size_t count = joined->column_count;
    memset(joined->likelihood.information, 0, count * count * sizeof(double));
    memset(joined->likelihood.information_vector, 0, count * sizeof(double));
    return true;
}

/* Integrates a class out under its prior. To delete its row would claim that it drew 0 W. */
static void retire(struct likelihood *evidence, size_t count, size_t slot,
                   const struct power_prior *prior)
{
    double *h = evidence->information, *b = evidence->information_vector;
    double precision =
        1 / (pow(prior->family_sd_w, 2) + pow(prior->kernel_sd_w, 2) + pow(prior->class_sd_w, 2));
    double pivot = fmax(h[slot * count + slot], 0) + precision;
    double pull = b[slot] + precision * prior->mean_w;
    for (size_t row = 0; row < count; row++) {
        if (row == slot)
            continue;
        double factor = h[row * count + slot] / pivot;
        b[row] -= factor * pull;
        for (size_t column = 0; column < count; column++)
            h[row * count + column] -= column == slot ? 0 : factor * h[slot * count + column];
    }
}

struct ranked_slot {
    size_t slot;
    double work_s;
};

static int compare_work(const void *left, const void *right)
{
    const struct ranked_slot *a = left, *b = right;
    return a->work_s != b->work_s ? COMPARE(b->work_s, a->work_s) : COMPARE(a->slot, b->slot);
}

/* A new array: the classes of no kernel, and then the others by their recent work. */
static struct ranked_slot *rank_slots(const struct pooled_classes *pooled, size_t *kept)
{
    struct ranked_slot *ranked = new_array(pooled->count, sizeof *ranked);
    double all_s = 0;
    for (size_t slot = 0; slot < pooled->count; slot++) {
        all_s += pooled->items[slot].hint.work_s;
        ranked[slot] = (struct ranked_slot){
            slot, slot <= CLASS_MINOR ? INFINITY : pooled->items[slot].hint.work_s};
    }
    qsort(ranked, pooled->count, sizeof *ranked, compare_work);
    for (*kept = 0; *kept < MIN(pooled->count, MAX_HISTORY_CLASSES) &&
                    ranked[*kept].work_s >= MIN_WORK_SHARE * all_s;)
        ++*kept;
    return ranked;
}

/* That of the class's latest launches, or else as it was. */
static double response_sd_w(const struct pooled_classes *pooled, const struct fit_history *history,
                            size_t slot)
{
    double sd_w = 0;
    const struct window_stats *joined = VEC_LAST(&pooled->pool->windows);
    for (size_t c = 0; c < joined->column_count; c++)
        sd_w = pooled_slot(pooled, joined, c) == slot ? history->classes[c].response_sd_w : sd_w;
    uint32_t class = pool_class_at(pooled->pool, slot);
    VEC_EACH (stats, &pooled->pool->windows)
        VEC_EACH (cell, &stats->cells)
            sd_w = stats->column_class[cell->column] == class ? cell->response_sd_w : sd_w;
    return sd_w;
}

static struct history_class class_at(const struct pooled_classes *pooled,
                                     const struct fit_history *history,
                                     const struct classes *classes, size_t slot)
{
    const struct pooled_class *class = &pooled->items[slot];
    const struct class_key *key = intern_key(&classes->keys, pool_class_at(pooled->pool, slot));
    struct history_class kept = {.role = key->role,
                                 .threads_bin = key->threads_bin,
                                 .duration_bin = key->duration_bin,
                                 .basis = key->basis,
                                 .kind = (int32_t) class->unknown.kind,
                                 .response_sd_w = response_sd_w(pooled, history, slot)};
    hint_add(&kept.hint, &class->hint, KEPT_SHARE);
    exposure_add_sums(&kept.exposure, &class->exposure, KEPT_SHARE);
    return kept;
}

void history_update(struct fit_history *history, const struct solution *solution,
                    const struct classes *classes, const uint64_t *kernel_hashes)
{
    const struct pooled_classes *pooled = solution->classes;
    size_t count = pooled->count, kept;
    struct ranked_slot *ranked = rank_slots(pooled, &kept);
    struct likelihood evidence = solution_evidence(solution);
    for (size_t i = kept; i < count; i++)
        retire(&evidence, count, ranked[i].slot, &solution->priors[ranked[i].slot]);

    struct history_class *described = new_array(kept, sizeof *described);
    for (size_t a = 0; a < kept; a++) {
        size_t slot = ranked[a].slot;
        described[a] = class_at(pooled, history, classes, slot);
        described[a].kernel_hash = kernel_hashes[slot];
        history->information_vector[a] = KEPT_SHARE * evidence.information_vector[slot];
        for (size_t b = 0; b < kept; b++)
            history->information[a * kept + b] =
                KEPT_SHARE * evidence.information[slot * count + ranked[b].slot];
    }
    memcpy(history->classes, described, kept * sizeof *described);
    history->class_count = kept;
    history->mean_mhz = pooled->mean_mhz > 1 ? pooled->mean_mhz : 0;
    likelihood_free(&evidence);
    free(described);
    free(ranked);
}
