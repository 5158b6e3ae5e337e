#include "diff/each/batch_means.h"

#include <math.h>

#define WHOLE_RUN_ERROR 0.027 /* the allowance for whole runs, for CPUs and for few instances */

size_t batches_count(const struct steady_profile *run)
{
    size_t count = 0;
    for (size_t i = 0; i < STEADY_BATCHES; i++)
        count += run->batches[i].count > 0;
    return count;
}

/* Turns the root of the batches' squared residuals into the half interval of their sum. A
 * difference rests on the batches of at least two runs, which gives t its degrees of freedom. */
static double scatter_factor(size_t count)
{
    static double factors[STEADY_BATCHES + 1]; /* they are needed for every row */
    if (count >= 2 && factors[count] == 0)
        factors[count] = sqrt((double)count / (double)(count - 1)) *
                         critical_value(INTERVAL_ALPHA, 2 * (MAX(count, MIN_BATCHES) - 1));
    return factors[count];
}

struct figure batches_mean(const struct each_diff *each, const struct steady_profile *run,
                           const double sums[STEADY_BATCHES], double error)
{
    size_t count = batches_count(run);
    double amount = each_amount(each, run->classes[INSTANCE_STEADY]);
    double mean = steady_sum(sums) / amount, squares = 0;
    for (size_t i = 0; i < STEADY_BATCHES; i++)
        squares += pow(sums[i] - mean * each_amount(each, run->batches[i]), 2);
    double half_interval = hypot(scatter_factor(count) * sqrt(squares), error) / amount;
    return (struct figure){mean,
                           hypot(half_interval, count < MIN_BATCHES ? WHOLE_RUN_ERROR * mean : 0)};
}

double batches_paced_j(const struct steady_row *row)
{
    return row->waiting_j + fmax(row->waiting_s / steady_sum(row->seconds), 0) * row->cpu_j;
}

double batches_host_error_j(const struct steady_row *row)
{
    return hypot(HOST_PACE_ERROR * batches_paced_j(row), WHOLE_RUN_ERROR * row->cpu_j);
}
