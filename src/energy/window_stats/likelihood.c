#include "energy/window_stats/likelihood.h"

#include <math.h>

#include "energy/matrix.h"
#include "energy/model/gauss_newton.h"

/* A share of the power limit. A combination of watts that one window determines less well than this
 * is mostly model error, which must not accumulate into false precision over many windows. */
#define MAX_TRUSTED_SD 0.06

/* Without a lock, kernels that follow each other closely differ only in the fine shape of the bump
 * that they leave in the readings. The response's own shape is not known that well. */
static double *posterior_of(struct fit *fit, double *watts)
{
    if (fit->model.response.clock_hz == 0)
        return fit_watts_with_echoes(fit, watts);
    memcpy(watts, fit->model.watts, fit->problem->column_count * sizeof *watts);
    return fit_watts_covariance(fit);
}

/* The readings' information on the watts, marginalised over the response and the phase. Also gives
 * the most probable watts, and the effective number of columns that the readings determined. */
static double *marginal_information(struct fit *fit, double *watts, double *columns_fitted)
{
    size_t columns = fit->problem->column_count;
    double *information = posterior_of(fit, watts);
    *columns_fitted =
        (double)columns - vector_dot(information, fit->problem->prior.precision, columns * columns);
    matrix_invert(information, columns);
    for (size_t i = 0; i < columns * columns; i++)
        information[i] -= fit->problem->prior.precision[i];
    return information;
}

struct likelihood likelihood_of(struct fit *fit)
{
    const struct fit_problem *problem = fit->problem;
    size_t columns = problem->column_count;
    double watts[MAX_COLUMNS];
    double columns_fitted, *information = marginal_information(fit, watts, &columns_fitted);
    double information_factor =
        noise_information_factor(fit->residuals, problem->readings.count,
                                 columns_fitted + (double)(fit->free_count - columns));
    double information_vector[MAX_COLUMNS], deviation_w[MAX_COLUMNS];
    for (size_t c = 0; c < columns; c++)
        deviation_w[c] = watts[c] - problem->prior.mean_w[c];
    for (size_t c = 0; c < columns; c++)
        information_vector[c] =
            vector_dot(information + c * columns, watts, columns) +
            vector_dot(problem->prior.precision + c * columns, deviation_w, columns);

    /* H (H + t)^-1 keeps the directions whose information is well above t, and attenuates the
     * rest. */
    double threshold = pow(MAX_TRUSTED_SD * problem->limit_w, -2);
    double *damped = copy_array(information, columns * columns, sizeof *damped);
    for (size_t c = 0; c < columns; c++)
        damped[c * columns + c] += threshold;
    matrix_invert(damped, columns);
    double *filter = matrix_product(information, damped, columns, columns, columns);
    /* The filter times H equals H - t * filter. Rounding would make the product indefinite. */
    for (size_t i = 0; i < columns * columns; i++) {
        information[i] = information_factor * (information[i] - threshold * filter[i]);
        filter[i] *= information_factor;
    }
    struct likelihood likelihood = {
        information, matrix_product(filter, information_vector, columns, columns, 1)};
    free(damped);
    free(filter);
    return likelihood;
}

/* With B as the covariance, the new H is (H^-1 + B)^-1. H may be singular, so this uses the equal
 * B^-1 (H + B^-1)^-1 H. The same factor applies to b. */
void likelihood_add_error(struct likelihood *likelihood, const double *covariance, size_t count)
{
    const double min_variance = 0.01; /* watts squared; it makes B invertible */
    double *precision = copy_array(covariance, count * count, sizeof *precision);
    for (size_t c = 0; c < count; c++)
        precision[c * count + c] += min_variance;
    matrix_invert(precision, count);
    double *sum = copy_array(likelihood->information, count * count, sizeof *sum);
    for (size_t i = 0; i < count * count; i++)
        sum[i] += precision[i];
    matrix_invert(sum, count);
    double *factor = matrix_product(precision, sum, count, count, count);
    struct likelihood weakened = {
        matrix_product(factor, likelihood->information, count, count, count),
        matrix_product(factor, likelihood->information_vector, count, count, 1)};
    likelihood_free(likelihood);
    *likelihood = weakened;
    free(precision);
    free(sum);
    free(factor);
}

void likelihood_free(struct likelihood *likelihood)
{
    free(likelihood->information);
    free(likelihood->information_vector);
}
