/* A two-level Gaussian model. Each class has one power for the pool, p, and in each window a power
 * near that, x = p + d, where d has precision D. With a window's information H and evidence b:
 *
 *     x, given p:   mean S (b + D p), covariance S, where S = (H + D)^-1
 *     p gains:      information D - D S D, evidence D S b
 *
 * A pool is bounded, which bounds memory, follows slow changes, and stops the intervals from
 * shrinking for ever below what the model can support. */
#include "energy/pool.h"

#include <math.h>

#include "energy/matrix.h"

#define MOST_BILLS 30
#define MOST_SLOTS 300
#define MOST_CORRELATED 384 /* kernels; lesser ones get a variance alone */

/* Standard deviations, as shares of the power limit. */
#define DRIFT 0.02
#define IDLE_DRIFT 0.005
#define DRIFT_PER_LOG_CLOCK 0.8
#define MODEL_ERROR 0.008 /* this one of the kernel's energy */
/* For a kernel that always has the same neighbour, an error in the aperture's shape does not
 * average out. It leaks into the same combinations of watts that noise does, on real boards this
 * many times as much. */
#define LOCK_ERROR 2.0
/* Its power is not even over its length either, and the fit takes some of that for its neighbour's.
 */
#define PROFILE_ERROR 0.015
#define OVERLAP_ERROR 0.008 /* what a launch spends does change a little when it is stretched */
/* A lock tells a kernel from its neighbours by their edges, and power does not follow an edge at
 * once: this much of each launch may have been mixed up with them. */
#define EDGE_BLUR_S 2e-6
#define HIGHEST_BURST 1.8 /* of the limit, which acts on an average */

/* What a kernel's model error comes from. */
struct doubt {
    double minor_s, crowded_s, mismatch_j;
    double routine_s, blurred_s; /* under a lock */
};

struct settlement {
    const struct pool *pool;
    const struct estimator_config *config;
    size_t slot_count;
    double usual_mhz;
    double *watts, *covariance; /* of p */

    struct intern kernels; /* those in the pool, the longest-running first */
    struct kernel_entry *entries;
    size_t correlated;
    double *loadings; /* correlated x slots: how each kernel's energy depends on p */
    double *local;    /* correlated x correlated: the covariance that d adds */
    struct doubt *doubts;
};

bool pool_add(struct pool *pool, const struct bill *bill)
{
    VEC_PUSH(&pool->bills, *bill);
    for (size_t c = 0; c < bill->column_count; c++)
        intern_bytes(&pool->slots, &bill->column_class[c], sizeof(uint32_t));
    return pool->bills.count >= MOST_BILLS || intern_count(&pool->slots) >= MOST_SLOTS;
}

void pool_clear(struct pool *pool)
{
    VEC_EACH (bill, &pool->bills)
        bill_free(bill);
    VEC_FREE(&pool->bills);
    intern_free(&pool->slots);
}

static size_t slot_of(const struct settlement *settlement, const struct bill *bill, size_t column)
{
    return intern_find(&settlement->pool->slots, &bill->column_class[column], sizeof(uint32_t));
}

/* D, which is diagonal. The minor kernels and other processes can change altogether. */
static double stiffness(const struct settlement *settlement, const struct bill *bill, size_t column)
{
    double drift = DRIFT;
    if (bill->usual_mhz > 0)
        drift += DRIFT_PER_LOG_CLOCK * fabs(log(bill->usual_mhz / settlement->usual_mhz));
    if (column <= CLASS_MINOR)
        drift = column == CLASS_IDLE ? IDLE_DRIFT : KERNEL_SPREAD;
    return pow(drift * settlement->config->limit_w, -2);
}

/* Turns the bill's information into S. */
static void absorb(struct settlement *settlement, struct bill *bill, double *evidence)
{
    size_t columns = bill->column_count, slots[MOST_COLUMNS];
    double *s = bill->information, d[MOST_COLUMNS];
    for (size_t c = 0; c < columns; c++) {
        slots[c] = slot_of(settlement, bill, c);
        s[c * columns + c] += d[c] = stiffness(settlement, bill, c);
    }
    matrix_invert(s, columns);
    for (size_t a = 0; a < columns; a++) {
        double *row = settlement->covariance + slots[a] * settlement->slot_count;
        row[slots[a]] += d[a];
        for (size_t b = 0; b < columns; b++)
            row[slots[b]] -= d[a] * s[a * columns + b] * d[b];
        evidence[slots[a]] += d[a] * vector_dot(s + a * columns, bill->evidence, columns);
    }
}

static void solve_pool(struct settlement *settlement, const struct classes *classes, double idle_w)
{
    size_t count = settlement->slot_count;
    struct unknown *unknowns = new_array(count, sizeof *unknowns);
    for (uint32_t slot = 0; slot < count; slot++)
        unknowns[slot] =
            classes->unknowns.items[*(const uint32_t *)intern_key(&settlement->pool->slots, slot)];
    struct prior prior = prior_make(unknowns, count, settlement->config->limit_w, idle_w);
    double *evidence = matrix_product(prior.precision, prior.mean_w, count, count, 1);
    settlement->covariance = copy_array(prior.precision, count * count, sizeof(double));
    VEC_EACH (bill, &settlement->pool->bills)
        if (bill->column_count)
            absorb(settlement, bill, evidence);
    matrix_invert(settlement->covariance, count);
    settlement->watts = matrix_product(settlement->covariance, evidence, count, count, 1);
    free(evidence);
    free(unknowns);
    prior_free(&prior);
}

static int compare_entries(const void *left, const void *right)
{
    const struct kernel_entry *a = left, *b = right;
    return a->work_s != b->work_s ? COMPARE(b->work_s, a->work_s) : COMPARE(a->kernel, b->kernel);
}

static size_t index_of(struct settlement *settlement, uint32_t kernel)
{
    return intern_bytes(&settlement->kernels, &kernel, sizeof kernel);
}

static void list_kernels(struct settlement *settlement)
{
    VEC(struct kernel_entry) entries = {0};
    VEC_RESERVE(&entries, 1);
    double weight_s = 0, log_mhz = 0;
    VEC_EACH (bill, &settlement->pool->bills)
        VEC_EACH (item, &bill->items) {
            size_t index = index_of(settlement, item->kernel);
            VEC_EXTEND(&entries, index + 1);
            entries.items[index].kernel = item->kernel;
            entries.items[index].work_s += item->work_s;
            weight_s += bill->usual_mhz > 0 ? item->work_s : 0;
            log_mhz += bill->usual_mhz > 0 ? item->work_s * log(bill->usual_mhz) : 0;
        }
    settlement->usual_mhz = exp(log_mhz / fmax(weight_s, 1e-30));
    VEC_SORT(&entries, compare_entries);
    intern_free(&settlement->kernels);
    VEC_EACH (entry, &entries)
        index_of(settlement, entry->kernel);

    size_t correlated = settlement->correlated = MIN(entries.count, MOST_CORRELATED);
    settlement->entries = entries.items;
    settlement->loadings = new_array(correlated * settlement->slot_count, sizeof(double));
    settlement->local = new_array(correlated * correlated, sizeof(double));
    settlement->doubts = new_array(entries.count, sizeof *settlement->doubts);
}

static void add_uncertainty(struct settlement *settlement, const struct bill *bill)
{
    size_t columns = bill->column_count, kernels = settlement->correlated;
    double *seconds = new_array(kernels * columns, sizeof *seconds);
    VEC_EACH (item, &bill->items) {
        size_t index = index_of(settlement, item->kernel);
        if (index < kernels) {
            seconds[index * columns + item->column] += item->work_s;
            seconds[index * columns + IDLE_COLUMN] += item->own_s;
        }
        struct doubt *doubt = &settlement->doubts[index];
        if (index >= kernels || item->column == CLASS_MINOR)
            doubt->minor_s += item->work_s;
        doubt->crowded_s += item->crowded_s;
        if (bill->locked) {
            doubt->routine_s += item->routine_s;
            doubt->blurred_s += fmin(item->launches * EDGE_BLUR_S, item->work_s);
        }
    }
    double *through = matrix_product(seconds, bill->information, kernels, columns, columns);
    for (size_t c = 0; c < columns; c++) {
        size_t slot = slot_of(settlement, bill, c);
        double d = stiffness(settlement, bill, c);
        for (size_t k = 0; k < kernels; k++)
            settlement->loadings[k * settlement->slot_count + slot] += through[k * columns + c] * d;
    }
    double *local = matrix_sandwich(seconds, bill->information, kernels, columns);
    for (size_t i = 0; i < kernels * kernels; i++)
        settlement->local[i] += local[i];
    free(local);
    free(through);
    free(seconds);
}

static double *window_watts(const struct settlement *settlement, const struct bill *bill)
{
    double pull[MOST_COLUMNS];
    for (size_t c = 0; c < bill->column_count; c++)
        pull[c] = bill->evidence[c] +
                  stiffness(settlement, bill, c) * settlement->watts[slot_of(settlement, bill, c)];
    return matrix_product(bill->information, pull, bill->column_count, bill->column_count, 1);
}

/* No kernel draws less than idle, or more than the board can. */
static double item_joules(const struct bill_item *item, const double *watts, double limit_w)
{
    double idle_j = item->own_s * fmax(watts[IDLE_COLUMN], 0);
    double joules = idle_j + item->work_s * watts[item->column] + item->extra_j;
    return fmax(fmin(joules, item->busy_s * limit_w * HIGHEST_BURST), idle_j);
}

/* The rows are scaled to the measured energy. What that takes is counted as error too. */
static void pay(struct settlement *settlement, const struct bill *bill, struct device_fit *device)
{
    double limit_w = settlement->config->limit_w, *watts = window_watts(settlement, bill);
    double modelled_j = 0, idle_s = 0;
    VEC_EACH (item, &bill->items)
        modelled_j += item_joules(item, watts, limit_w);
    for (size_t state = 0; state < STATE_COUNT; state++) {
        modelled_j += fmax(bill->idle_joules[state], 0);
        idle_s += bill->idle_seconds[state];
    }
    double scale = modelled_j > 0 ? bill->measured_j / modelled_j : 0;

    for (size_t state = 0; state < STATE_COUNT; state++) {
        device->idle_joules[state] +=
            modelled_j > 0 ? scale * fmax(bill->idle_joules[state], 0)
                           : bill->measured_j * bill->idle_seconds[state] / fmax(idle_s, 1e-30);
        device->idle_seconds[state] += bill->idle_seconds[state];
    }
    VEC_EACH (item, &bill->items) {
        size_t index = index_of(settlement, item->kernel);
        struct kernel_entry *entry = &settlement->entries[index];
        double joules = scale * item_joules(item, watts, limit_w);
        entry->joules += joules;
        entry->idle_j += scale * item->own_s * fmax(watts[IDLE_COLUMN], 0);
        entry->ceiling_j += fmin(item->busy_s * limit_w * HIGHEST_BURST, bill->measured_j);
        entry->own_s += item->own_s;
        entry->direct_s += item->direct_s;
        entry->shared_j += item->own_s > 0 ? joules * item->shared_s / item->own_s : 0;
        settlement->doubts[index].mismatch_j += fabs(scale - 1) * joules;
        ledger_credit(settlement->config->ledger, item->account,
                      (struct credit){joules, item->own_s, item->waited_s});
        device->kernel_seconds += item->own_s;
        device->locked_seconds += bill->locked ? item->own_s : 0;
    }
    free(watts);
}

static double model_error_j(const struct kernel_entry *entry, const struct doubt *doubt,
                            double variance, double limit_w)
{
    bool resolved = variance > 0 && ledger_is_resolved(variance, entry->prior_sd_j);
    const double parts_j[] = {
        MODEL_ERROR * entry->joules,
        doubt->mismatch_j,
        OVERLAP_ERROR * limit_w * doubt->crowded_s,
        KERNEL_SPREAD * limit_w * doubt->blurred_s,
        resolved ? PROFILE_ERROR * limit_w * doubt->routine_s : 0,
        resolved ? LOCK_ERROR * sqrt(variance) * doubt->routine_s / entry->work_s : 0,
    };
    return sqrt(vector_dot(parts_j, parts_j, COUNT_OF(parts_j)));
}

static void enter(struct settlement *settlement)
{
    size_t correlated = settlement->correlated, count = intern_count(&settlement->kernels);
    double spread_w = KERNEL_SPREAD * settlement->config->limit_w;
    double *covariance = matrix_sandwich(settlement->loadings, settlement->covariance, correlated,
                                         settlement->slot_count);
    for (size_t i = 0; i < correlated * correlated; i++)
        covariance[i] += settlement->local[i];
    for (size_t k = 0; k < count; k++) {
        struct kernel_entry *entry = &settlement->entries[k];
        entry->prior_sd_j = spread_w * entry->work_s;
        entry->minor_sd_j = spread_w * settlement->doubts[k].minor_s;
        entry->model_sd_j = model_error_j(entry, &settlement->doubts[k],
                                          k < correlated ? covariance[k * correlated + k] : 0,
                                          settlement->config->limit_w);
    }
    ledger_enter(settlement->config->ledger, settlement->entries, count, covariance, correlated);
    free(covariance);
}

void pool_settle(struct pool *pool, const struct classes *classes,
                 const struct estimator_config *config, double idle_w, struct device_fit *device)
{
    struct settlement settlement = {pool, config, .slot_count = intern_count(&pool->slots)};
    list_kernels(&settlement);
    solve_pool(&settlement, classes, idle_w);
    VEC_EACH (bill, &pool->bills) {
        add_uncertainty(&settlement, bill);
        pay(&settlement, bill, device);
    }
    enter(&settlement);

    void *owned[] = {settlement.watts,    settlement.covariance, settlement.entries,
                     settlement.loadings, settlement.local,      settlement.doubts};
    for (size_t i = 0; i < COUNT_OF(owned); i++)
        free(owned[i]);
    intern_free(&settlement.kernels);
    pool_clear(pool);
}
