/* A two-level Gaussian model. Each class has one power p for the pool, with the prior N(m, P). The
 * readings show q = p + e, where e is power confused with a neighbour's, with covariance B. In each
 * window they show x = q + d, where the drift d has precision D. With a window's likelihood H x =
 * b:
 *
 *     x, given q:   mean S (b + D q), covariance S, where S = (H + D)^-1
 *     q gains:      information D - D S D, information vector D S b
 *     e, given q:   mean G (q - m), covariance R = B - G B, where G = B (P + B)^-1
 *
 * A class's true power in a window is x - e. */
#include "energy/pooling/solution.h"

#include <math.h>

#include "energy/matrix.h"

/* Standard deviations, as shares of the power limit. */
#define DRIFT_SD 0.02
#define IDLE_DRIFT_SD 0.005
#define DRIFT_SD_PER_LOG_CLOCK 0.8

/* The minor kernels and other processes can change completely between windows. */
static double drift_sd_w(const struct solution *solution, size_t slot, double log_clock_ratio)
{
    double drift = DRIFT_SD + DRIFT_SD_PER_LOG_CLOCK * fabs(log_clock_ratio);
    if (slot <= CLASS_MINOR)
        drift = slot == CLASS_IDLE ? IDLE_DRIFT_SD : KERNEL_SD;
    return drift * solution->priors[slot].drift_scale * solution->classes->limit_w;
}

/* Where a window's columns lie in the pool, and the diagonal of its D. */
struct placement {
    size_t slots[MAX_COLUMNS];
    double d[MAX_COLUMNS];
};

static void place(const struct solution *solution, const struct window_stats *stats,
                  struct placement *at)
{
    double log_clock_ratio = stats->median_mhz > 0 && solution->classes->mean_mhz > 1
                                 ? log(stats->median_mhz / solution->classes->mean_mhz)
                                 : 0;
    for (size_t c = 0; c < stats->column_count; c++) {
        at->slots[c] = pooled_slot(solution->classes, stats, c);
        at->d[c] = pow(drift_sd_w(solution, at->slots[c], log_clock_ratio), -2);
    }
}

/* Adds a window's information on q, and returns its S. */
static double *add_window(const struct solution *solution, const struct window_stats *stats,
                          double *information, double *information_vector)
{
    struct placement at;
    place(solution, stats, &at);
    size_t columns = stats->column_count;
    double *s = copy_array(stats->likelihood.information, columns * columns, sizeof *s);
    for (size_t c = 0; c < columns; c++)
        s[c * columns + c] += at.d[c];
    matrix_invert(s, columns);
    for (size_t a = 0; a < columns; a++) {
        double *row = information + at.slots[a] * solution->classes->count;
        row[at.slots[a]] += at.d[a];
        for (size_t b = 0; b < columns; b++)
            row[at.slots[b]] -= at.d[a] * s[a * columns + b] * at.d[b];
        information_vector[at.slots[a]] +=
            at.d[a] * vector_dot(s + a * columns, stats->likelihood.information_vector, columns);
    }
    return s;
}

struct solution solution_make(const struct pooled_classes *classes, struct power_prior *priors,
                              const double *confusion)
{
    size_t count = classes->count, windows = classes->pool->windows.count;
    struct solution solution = {classes, priors, new_array(windows, sizeof(double *)),
                                .covariance = prior_covariance(priors, count)};
    for (size_t i = 0; confusion && i < count * count; i++)
        solution.covariance[i] += confusion[i];
    matrix_invert(solution.covariance, count);
    if (confusion) {
        solution.gain = matrix_product(confusion, solution.covariance, count, count, count);
        solution.unexplained = matrix_product(solution.gain, confusion, count, count, count);
        for (size_t i = 0; i < count * count; i++)
            solution.unexplained[i] = confusion[i] - solution.unexplained[i];
    }
    double *mean_w = new_array(count, sizeof *mean_w);
    for (size_t slot = 0; slot < count; slot++)
        mean_w[slot] = priors[slot].mean_w;
    double *information_vector = matrix_product(solution.covariance, mean_w, count, count, 1);
    for (size_t w = 0; w < windows; w++)
        if (classes->pool->windows.items[w].column_count)
            solution.window_covariance[w] = add_window(&solution, &classes->pool->windows.items[w],
                                                       solution.covariance, information_vector);
    matrix_invert(solution.covariance, count);
    solution.watts = matrix_product(solution.covariance, information_vector, count, count, 1);

    solution.confused_w = new_array(count, sizeof(double));
    for (size_t a = 0; confusion && a < count; a++)
        for (size_t b = 0; b < count; b++)
            solution.confused_w[a] +=
                solution.gain[a * count + b] * (solution.watts[b] - mean_w[b]);
    free(information_vector);
    free(mean_w);
    return solution;
}

struct likelihood solution_evidence(const struct solution *solution)
{
    size_t count = solution->classes->count;
    struct likelihood sum = {new_array(count * count, sizeof(double)),
                             new_array(count, sizeof(double))};
    VEC_EACH (stats, &solution->classes->pool->windows)
        if (stats->column_count)
            free(add_window(solution, stats, sum.information, sum.information_vector));
    return sum;
}

void solution_free(struct solution *solution)
{
    for (size_t w = 0; w < solution->classes->pool->windows.count; w++)
        free(solution->window_covariance[w]);
    void *owned[] = {solution->priors,     (void *)solution->window_covariance,
                     solution->watts,      solution->covariance,
                     solution->confused_w, solution->gain,
                     solution->unexplained};
    for (size_t i = 0; i < COUNT_OF(owned); i++)
        free(owned[i]);
}

double *solution_window_watts(const struct solution *solution, size_t window)
{
    const struct window_stats *stats = &solution->classes->pool->windows.items[window];
    size_t columns = stats->column_count;
    struct placement at;
    place(solution, stats, &at);
    double shifted[MAX_COLUMNS];
    for (size_t c = 0; c < columns; c++)
        shifted[c] =
            stats->likelihood.information_vector[c] + at.d[c] * solution->watts[at.slots[c]];
    double *watts =
        matrix_product(solution->window_covariance[window], shifted, columns, columns, 1);
    for (size_t c = 0; c < columns; c++)
        watts[c] -= solution->confused_w[at.slots[c]];
    return watts;
}

static void weigh_by_time(const void *context, const struct window_stats *stats, double *weights)
{
    const struct pooled_classes *classes = context;
    VEC_EACH (cell, &stats->cells) {
        size_t slot = pooled_slot(classes, stats, cell->column);
        if (cell->column_s > 0)
            weights[slot * stats->column_count + cell->column] +=
                cell->column_s / classes->items[slot].column_s;
    }
}

struct weighted_sums solution_class_means(const struct pooled_classes *classes)
{
    return (struct weighted_sums){classes->count, weigh_by_time, classes};
}

static double *weights_in(const struct window_stats *stats, struct weighted_sums sums)
{
    double *weights = new_array(sums.count * stats->column_count, sizeof *weights);
    if (stats->column_count)
        sums.weigh(sums.context, stats, weights);
    return weights;
}

double *solution_sums(const struct solution *solution, struct weighted_sums sums)
{
    double *values = new_array(sums.count, sizeof *values);
    for (size_t w = 0; w < solution->classes->pool->windows.count; w++) {
        const struct window_stats *stats = &solution->classes->pool->windows.items[w];
        double *weights = weights_in(stats, sums), *watts = solution_window_watts(solution, w);
        for (size_t k = 0; k < sums.count; k++)
            values[k] += vector_dot(weights + k * stats->column_count, watts, stats->column_count);
        free(weights);
        free(watts);
    }
    return values;
}

/* Adds `factor` times `term` to `sum`, and frees `term`. */
static void absorb(double *sum, double *term, double factor, size_t size)
{
    for (size_t i = 0; i < size; i++)
        sum[i] += factor * term[i];
    free(term);
}

double *solution_covariance(const struct solution *solution, struct weighted_sums sums)
{
    size_t rows = sums.count, slots = solution->classes->count;
    double *covariance = new_array(rows * rows, sizeof *covariance);
    /* How each sum depends on q and on e. */
    double *on_q = new_array(rows * slots, sizeof *on_q);
    double *on_e = new_array(rows * slots, sizeof *on_e);
    for (size_t w = 0; w < solution->classes->pool->windows.count; w++) {
        const struct window_stats *stats = &solution->classes->pool->windows.items[w];
        size_t columns = stats->column_count;
        struct placement at;
        place(solution, stats, &at);
        const double *s = solution->window_covariance[w];
        double *weights = weights_in(stats, sums);
        double *by_s = matrix_product(weights, s, rows, columns, columns);
        for (size_t k = 0; k < rows; k++)
            for (size_t c = 0; c < columns; c++) {
                on_q[k * slots + at.slots[c]] += by_s[k * columns + c] * at.d[c];
                on_e[k * slots + at.slots[c]] += weights[k * columns + c];
            }
        absorb(covariance, matrix_sandwich(weights, s, rows, columns), 1, rows * rows);
        free(by_s);
        free(weights);
    }
    if (solution->gain) {
        absorb(on_q, matrix_product(on_e, solution->gain, rows, slots, slots), -1, rows * slots);
        absorb(covariance, matrix_sandwich(on_e, solution->unexplained, rows, slots), 1,
               rows * rows);
    }
    absorb(covariance, matrix_sandwich(on_q, solution->covariance, rows, slots), 1, rows * rows);
    free(on_q);
    free(on_e);
    return covariance;
}
