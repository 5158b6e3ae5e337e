#include "energy/pooling/pool_flush.h"

#include <math.h>

#include "energy/pooling/class_errors.h"
#include "energy/pooling/history.h"
#include "energy/pooling/model_error.h"
#include "energy/pooling/prior_choice.h"

#define MAX_CORRELATED 384 /* kernels; shorter-running ones get only a variance */
#define MAX_BURST 1.8      /* times the power limit, which caps only an average */
/* A narrow prior from shape must not make a kernel count as resolved. Unless the readings resolve
 * it by themselves, it is judged against this multiple of that prior. */
#define SHAPE_PRIOR_MULTIPLE 2.0
#define MIN_UNTRACED_PERIODS 5.0
#define MAX_UNTRACED_CHANGE 0.1 /* of its energy */
#define SHARED_ERROR 0.5        /* of the energy beside another process */

struct pool_fit {
    const struct pool *pool;
    const struct estimator_config *config;
    struct pooled_classes classes;
    struct solution solution;

    struct intern kernels; /* those in the pool, the longest-running first */
    struct kernel_entry *entries;
    size_t correlated;
    struct error_sources *error_sources;
    double known_j; /* above idle, of the launches with a known power */
};

static int compare_entries(const void *left, const void *right)
{
    const struct kernel_entry *a = left, *b = right;
    return a->work_s != b->work_s ? COMPARE(b->work_s, a->work_s) : COMPARE(a->kernel, b->kernel);
}

static size_t index_of(const struct pool_fit *fit, uint32_t kernel)
{
    return intern_find(&fit->kernels, &kernel, sizeof kernel);
}

static void list_kernels(struct pool_fit *fit)
{
    VEC(struct kernel_entry) entries = {0};
    VEC_RESERVE(&entries, 1);
    VEC_EACH (stats, &fit->pool->windows)
        VEC_EACH (cell, &stats->cells) {
            size_t index = intern_bytes(&fit->kernels, &cell->kernel, sizeof cell->kernel);
            VEC_EXTEND(&entries, index + 1);
            entries.items[index].kernel = cell->kernel;
            entries.items[index].work_s += cell->work_s;
        }
    VEC_SORT(&entries, compare_entries);
    intern_free(&fit->kernels);
    VEC_EACH (entry, &entries)
        intern_bytes(&fit->kernels, &entry->kernel, sizeof entry->kernel);

    fit->correlated = MIN(entries.count, MAX_CORRELATED + fit->pool->reserved_slots);
    fit->entries = entries.items;
    fit->error_sources = new_array(entries.count, sizeof *fit->error_sources);
}

static void weigh_kernels(const void *context, const struct window_stats *stats, double *seconds)
{
    const struct pool_fit *fit = context;
    VEC_EACH (cell, &stats->cells) {
        size_t index = index_of(fit, cell->kernel);
        if (index < fit->correlated) {
            seconds[index * stats->column_count + cell->column] += cell->column_s;
            seconds[index * stats->column_count + IDLE_COLUMN] += cell->own_s;
        }
    }
}

/* Adds a cell's part of its kernel's basis and of its allowances. */
static void add_uncertainty(struct pool_fit *fit, const struct window_stats *stats,
                            const struct cell_stats *cell, double joules, double idle_w)
{
    size_t index = index_of(fit, cell->kernel);
    struct kernel_entry *entry = &fit->entries[index];
    const struct pooled_class *class =
        &fit->classes.items[pooled_slot(&fit->classes, stats, cell->column)];
    double broad_sd_j = KERNEL_SD * fit->config->limit_w * cell->work_s;
    double spread = class->shape_holds && !class->known_holds ? hint_spread(&cell->hint) : 1;
    entry->prior_sd_j +=
        (class->separable ? 1 : fmin(SHAPE_PRIOR_MULTIPLE * spread, 1)) * broad_sd_j;
    if (index >= fit->correlated || cell->column == CLASS_MINOR)
        entry->minor_sd_j += spread * broad_sd_j;
    entry->idle_sd_j += sqrt(fit->solution.covariance[CLASS_IDLE]) * cell->own_s;
    if (class->known_holds)
        *(class->hint.basis == BASIS_BORROWED ? &entry->borrowed_j : &entry->replayed_j) += joules;
    else if (class->hint.basis != BASIS_NONE)
        entry->dropped_j += joules;
    fit->known_j += class->known_holds ? joules - cell->own_s * idle_w : 0;
    error_sources_add(&fit->error_sources[index], cell, class, joules, fit->config->limit_w);
}

/* A run without rests determines each kernel's total power, but not idle power. A class that comes
 * out below idle then shows that idle power is lower. This is its mean, given that the class is at
 * 0. */
static double bounded_idle_w(const struct pool_fit *fit, const struct window_stats *stats,
                             const double *watts)
{
    double change_w = 0;
    for (size_t column = IDLE_COLUMN + 1; column < stats->column_count; column++) {
        size_t slot = pooled_slot(&fit->classes, stats, column);
        const double *row = fit->solution.covariance + slot * fit->classes.count;
        if (fit->classes.items[slot].column_s > 0 && row[slot] > 0)
            change_w = fmin(change_w, watts[column] * CLAMP(-row[CLASS_IDLE] / row[slot], 0, 1));
    }
    return fmax(watts[IDLE_COLUMN] + change_w, 0);
}

/* No kernel draws less than idle, or more than the board can. */
static double cell_joules(const struct cell_stats *cell, const double *watts, double idle_w,
                          double limit_w)
{
    double joules = cell->own_s * fmax(watts[IDLE_COLUMN], 0) +
                    cell->column_s * watts[cell->column] + cell->extra_j;
    return fmax(fmin(joules, cell->busy_s * limit_w * MAX_BURST), cell->own_s * idle_w);
}

/* The gaps of a window without a rest get the idle power that the other windows show. */
static double gap_joules(const struct window_stats *stats, enum device_state state,
                         const double *watts)
{
    bool is_assumed =
        stats->assumed_idle_w > 0 && (state == STATE_CONTEXT || state == STATE_UNKNOWN);
    double change_w = is_assumed ? watts[IDLE_COLUMN] - stats->assumed_idle_w : 0;
    return fmax(stats->idle_joules[state] + change_w * stats->idle_seconds[state], 0);
}

/* The edges of untraced work are in no fit, so an error in the sensor's lag misplaces some of their
 * energy. Returns how much of the window's unexplained energy goes back to that work. */
static double untraced_edges_j(const struct window_stats *stats,
                               const struct estimator_config *config, double modelled_j)
{
    double seconds = stats->idle_seconds[STATE_UNTRACED];
    double most_j = MAX_UNTRACED_CHANGE * fmax(stats->idle_joules[STATE_UNTRACED], 0);
    return seconds > MIN_UNTRACED_PERIODS * config->period_s
               ? CLAMP(stats->measured_j - modelled_j, -most_j, most_j)
               : 0;
}

/* The readings show only the sum of two processes that take turns. So if the other one may have
 * worked, all the energy above idle may be its own. */
static double foreign_joules(const struct cell_stats *cell, double joules, double idle_j)
{
    if (!(cell->own_s > 0))
        return 0;
    double dynamic_j = fmax(joules - idle_j, 0);
    return (SHARED_ERROR * joules * cell->shared_s +
            (1 - SHARED_ERROR) * dynamic_j * cell->contended_s) /
           cell->own_s;
}

/* Scales the window's cells and gaps to its measured energy. The change counts as model error. */
static void distribute_energy(struct pool_fit *fit, size_t window, struct device_fit *device)
{
    const struct window_stats *stats = &fit->pool->windows.items[window];
    double limit_w = fit->config->limit_w, *watts = solution_window_watts(&fit->solution, window);
    double idle_w = stats->cells.count ? bounded_idle_w(fit, stats, watts) : 0;
    double modelled_j = 0, idle_s = 0;
    VEC_EACH (cell, &stats->cells)
        modelled_j += cell_joules(cell, watts, idle_w, limit_w);
    for (size_t state = 0; state < STATE_COUNT; state++) {
        modelled_j += gap_joules(stats, state, watts);
        idle_s += stats->idle_seconds[state];
    }
    double edges_j = untraced_edges_j(stats, fit->config, modelled_j);
    double mismatch = fabs((modelled_j > 0 ? stats->measured_j / modelled_j : 0) - 1);
    double scale = modelled_j > 0 ? stats->measured_j / (modelled_j + edges_j) : 0;
    device->idle_joules[STATE_UNTRACED] += scale * edges_j;

    for (size_t state = 0; state < STATE_COUNT; state++) {
        device->idle_joules[state] +=
            modelled_j > 0 ? scale * gap_joules(stats, state, watts)
                           : stats->measured_j * stats->idle_seconds[state] / fmax(idle_s, 1e-30);
        device->idle_seconds[state] += stats->idle_seconds[state];
    }
    VEC_EACH (cell, &stats->cells) {
        size_t index = index_of(fit, cell->kernel);
        struct kernel_entry *entry = &fit->entries[index];
        double unscaled_j = cell_joules(cell, watts, idle_w, limit_w), joules = scale * unscaled_j;
        entry->joules += joules;
        double idle_j = cell->own_s * idle_w;
        entry->idle_j += scale * idle_j;
        entry->floor_j += fmin(scale, 1) * idle_j;
        entry->ceiling_j +=
            fmin(cell->busy_s * limit_w * MAX_BURST, stats->measured_j + stats->unread_s * limit_w);
        entry->own_s += cell->own_s;
        entry->direct_s += cell->direct_s;
        entry->foreign_j += foreign_joules(cell, joules, scale * idle_j);
        entry->ceded_j += scale * cell->ceded_j;
        fit->error_sources[index].mismatch_j +=
            mismatch * fmax(joules, unscaled_j) + cell->unread_j;
        add_uncertainty(fit, stats, cell, joules, idle_w);
        ledger_credit(fit->config->ledger, cell->account,
                      (struct credit){joules, cell->own_s, cell->waited_s, cell->unsure_s,
                                      scale * cell->ceded_j});
        device->kernel_seconds += cell->own_s;
        device->locked_seconds += stats->locked ? cell->own_s : 0;
    }
    free(watts);
}

/* A misfit moves energy between a kernel and the rest of its window. So it does not affect a kernel
 * that fills the window. */
static void allow_for_misfit(struct pool_fit *fit, const struct window_stats *stats,
                             struct device_fit *device)
{
    const struct misfit *misfit = &stats->misfit;
    if (!(misfit->miss_w > 0))
        return;
    double *kernel_s = new_array(intern_count(&fit->kernels), sizeof *kernel_s);
    VEC_EACH (cell, &stats->cells)
        kernel_s[index_of(fit, cell->kernel)] += cell->own_s;
    VEC_EACH (cell, &stats->cells) {
        size_t index = index_of(fit, cell->kernel);
        double brief_s = cell->own_s - cell->direct_s;
        double sd_j = fmax(misfit->sd_w * cell->own_s, misfit->brief_sd_w * brief_s);
        fit->entries[index].misfit_sd_j += sd_j * fmax(1 - kernel_s[index] / misfit->seconds, 0);
        device->misfit_s += misfit->sd_w > 0 ? cell->own_s : brief_s;
    }
    device->misfit_w = fmax(device->misfit_w, misfit->miss_w);
    free(kernel_s);
}

static void weigh_gaps(const void *context, const struct window_stats *stats, double *seconds)
{
    (void)context;
    seconds[IDLE_COLUMN] = stats->idle_seconds[STATE_CONTEXT] + stats->idle_seconds[STATE_UNKNOWN];
}

/* Long rests show idle power directly. Gaps that are all brief leave it to the prior. */
static double gaps_sd_j(const struct solution *solution)
{
    double *variance = solution_covariance(solution, (struct weighted_sums){1, weigh_gaps});
    double sd_j = sqrt(fmax(*variance, 0));
    free(variance);
    return sd_j;
}

static void write_ledger(struct pool_fit *fit, struct device_fit *device)
{
    size_t correlated = fit->correlated, count = intern_count(&fit->kernels);
    double *covariance =
        solution_covariance(&fit->solution, (struct weighted_sums){correlated, weigh_kernels, fit});
    for (size_t k = 0; k < count; k++) {
        const struct error_sources *sources = &fit->error_sources[k];
        double variance = k < correlated ? covariance[k * correlated + k] : 0;
        fit->entries[k].model_sd_j = model_error_j(&fit->entries[k], sources, variance);
        device->kernel_joules += fit->entries[k].joules;
        device->response_sd_j += readings_weight(sources, variance) * sources->response_j;
    }
    add_suspect_covariance(covariance, fit->error_sources, correlated,
                           fit->classes.suspect_share * fit->known_j);
    ledger_enter(fit->config->ledger, fit->entries, count, covariance, correlated);
    free(covariance);
}

static void solve(struct pool_fit *fit, const struct classes *classes,
                  const struct fit_history *history, double idle_w, struct self_check *check)
{
    fit->classes = pooled_classes_make(fit->pool, classes, fit->config->limit_w, idle_w);
    if (history)
        history_describe(&fit->classes, history);
    pooled_find_siblings(&fit->classes);
    fit->solution = priors_choose_and_solve(&fit->classes, check);
}

void pool_flush(struct pool *pool, struct classes *classes, const struct estimator_config *config,
                double idle_w, struct device_fit *device)
{
    struct fit_history *history = intern_count(&pool->slots) ? config->history : NULL;
    uint64_t *kernel_hashes = history ? history_join(pool, classes, history) : NULL;
    if (history && config->is_quick)
        history_lend_response_errors(pool, history);
    struct pool_fit fit = {pool, config};
    list_kernels(&fit);
    const struct self_check check = device->check;
    solve(&fit, classes, history, idle_w, &device->check);
    if (history && history->class_count && history_withdraw_if_contradicted(pool, &fit.solution)) {
        solution_free(&fit.solution);
        free(fit.classes.items);
        device->check = check;
        solve(&fit, classes, history, idle_w, &device->check);
    }
    for (size_t window = 0; window < pool->windows.count; window++) {
        distribute_energy(&fit, window, device);
        allow_for_misfit(&fit, &pool->windows.items[window], device);
    }
    write_ledger(&fit, device);
    device->gaps_sd_j += gaps_sd_j(&fit.solution);
    if (config->origins && config->origins->wants_errors && config->origins->all.count > 1)
        class_errors_enter(&fit.solution, config->ledger);
    if (history && !config->is_quick)
        history_update(history, &fit.solution, classes, kernel_hashes);

    free(kernel_hashes);
    solution_free(&fit.solution);
    free(fit.classes.items);
    free(fit.entries);
    free(fit.error_sources);
    intern_free(&fit.kernels);
    pool_clear(pool);
}
