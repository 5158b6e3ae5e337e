/* The matrix routines and the Gauss-Newton step, against a second calculation. */
#include "energy/matrix.h"
#include "energy/model/gauss_newton.h"
#include "energy/window_stats/likelihood.h"
#include "unit/energy/small_fit.h"

#define MAX_SIZE 15

static void fill(double *values, size_t count, uint64_t *random)
{
    for (size_t i = 0; i < count; i++)
        values[i] = random_bits(random) % 3 ? uniform(random, -1, 1) : 0;
}

/* The sizes and row counts take every remainder of the loops that are unrolled by four. */
TEST(cholesky_agrees_with_gauss_jordan_elimination)
{
    uint64_t random = 1;
    for (size_t size = 1; size <= MAX_SIZE; size++) {
        double rows[(MAX_SIZE + 8) * MAX_SIZE], vector[MAX_SIZE] = {0};
        double matrix[MAX_SIZE * MAX_SIZE] = {0}, expected[MAX_SIZE * MAX_SIZE] = {0};
        fill(rows, COUNT_OF(rows), &random);
        matrix_add_gram(matrix, rows, size + 8, size);
        for (size_t r = 0; r < size + 8; r++)
            reference_add_term(expected, vector, size, rows + r * size, (double)r, 1);
        assert_between(relative_error(matrix, expected, size * size), 0, 1e-14);

        double log_determinant = reference_invert(expected, size);
        double *solution = reference_product(expected, vector, size, size, 1);
        double *inverse = copy_array(matrix, size * size, sizeof *inverse);
        assert_within(matrix_invert(inverse, size), log_determinant, 1e-11);
        assert_between(relative_error(inverse, expected, size * size), 0, 1e-12);
        assert_within(matrix_solve(matrix, vector, size), log_determinant, 1e-11);
        assert_between(relative_error(vector, solution, size), 0, 1e-12);
        free(solution);
        free(inverse);
    }
}

TEST(a_singular_system_still_gets_a_solution)
{
    double matrix[] = {1, 1, 0, 1, 1, 0, 0, 0, 0}, vector[] = {3, 3, 0};
    assert_true(isfinite(matrix_solve(matrix, vector, 3)));
    assert_within(vector[0] + vector[1], 3, 1e-9);
    assert_within(vector[2], 0, 1e-9);
}

TEST(the_median_by_selection_is_that_by_sorting)
{
    uint64_t random = 1;
    for (size_t count = 0; count <= 200; count++) {
        double values[200], sorted[200];
        fill(values, count, &random); /* a third of them are equal */
        memcpy(sorted, values, count * sizeof *values);
        double median = vector_quantile(sorted, count, 0.5);
        assert_true(vector_median(values, count) == median);
        assert_true(vector_median(sorted, count) == median);
    }
}

TEST(products_agree_with_plain_loops)
{
    uint64_t random = 1;
    double outer[3 * 7], transposed[7 * 3], middle[7 * 7];
    fill(outer, COUNT_OF(outer), &random);
    for (size_t i = 0; i < 7; i++) {
        for (size_t j = 0; j < 3; j++)
            transposed[i * 3 + j] = outer[j * 7 + i];
        for (size_t j = 0; j <= i; j++)
            middle[i * 7 + j] = middle[j * 7 + i] = uniform(&random, -1, 1);
    }
    double *half = reference_product(middle, transposed, 7, 7, 3);
    double *whole = reference_product(outer, half, 3, 7, 3);
    double *product = matrix_product(middle, transposed, 7, 7, 3);
    double *sandwich = matrix_sandwich(outer, middle, 3, 7);
    assert_between(relative_error(product, half, 7 * 3), 0, 1e-14);
    assert_between(relative_error(sandwich, whole, 3 * 3), 0, 1e-14);
    free(half);
    free(whole);
    free(product);
    free(sandwich);
}

/* Near the truth, but off both the optimum and the priors' means in every parameter. */
static void open_displaced(struct small_fit *small, enum sensor_case sensor)
{
    small_fit_open(small, sensor, true_model(sensor));
    struct model model = small->truth;
    static const double offsets[RESPONSE_PARAMETERS] = {0.03, 2e-4, 0.05, 0.1, 0.05, 0.02};
    for (size_t p = 0; p < RESPONSE_PARAMETERS; p++)
        model.response.parameter[p] += offsets[p];
    for (size_t c = 0; c < COLUMNS; c++)
        model.watts[c] += c % 2 ? 4 : -3;
    model.response.phase[1] += 0.01;
    model.noise.autocorrelation = 0.5;
    fit_set_model(&small->fit, &model);
}

static double student_weight(double error, double variance)
{
    return 5 / (4 * variance + error * error);
}

/* The normal equations of docs/method.md, built one term at a time. */
static void build_normal_equations(struct fit *fit, struct layout layout, double *precision,
                                   double *gradient)
{
    const struct model *model = &fit->model;
    size_t size = layout.count;
    double *jacobian = jacobian_of(fit, layout);
    for (size_t i = 1; i < READINGS; i++) {
        const struct observation *reading = &fit->problem->readings.items[i];
        double rho = reading[-1].usable ? model->noise.autocorrelation : 0, row[MAX_SIZE];
        double innovation_w = fit->residuals[i].watts - rho * fit->residuals[i - 1].watts;
        for (size_t p = 0; p < size; p++)
            row[p] = jacobian[i * size + p] - rho * jacobian[(i - 1) * size + p];
        if (reading->usable)
            reference_add_term(precision, gradient, size, row, innovation_w,
                               student_weight(innovation_w, fit->residuals[i].variance));
    }
    free(jacobian);

    static const double prior_sd[] = {0.5, 0.3 * PERIOD_S, 1, 0.001 * LIMIT_W, 0.4, 0.2};
    for (size_t p = 0; p < layout.first_column; p++) {
        double row[MAX_SIZE] = {0};
        row[p] = 1;
        if (p < layout.response_count)
            reference_add_term(precision, gradient, size, row,
                               model->prior_mean[p] - model->response.parameter[p],
                               pow(prior_sd[p], -2));
        else
            reference_add_term(precision, gradient, size, row, 0, 1);
    }
    for (size_t k = 0; k + 2 < layout.knot_count; k++) {
        const double *phase = model->response.phase + k;
        double row[MAX_SIZE] = {0}, curvature = phase[0] - 2 * phase[1] + phase[2];
        memcpy(row + layout.response_count + k, (double[]){1, -2, 1}, 3 * sizeof *row);
        reference_add_term(precision, gradient, size, row, -curvature,
                           student_weight(curvature, 0.02 * 0.02));
    }
    const struct prior *prior = &fit->problem->prior;
    for (size_t a = 0; a < COLUMNS; a++)
        for (size_t b = 0; b < COLUMNS; b++) {
            double weight = prior->precision[a * COLUMNS + b];
            precision[(layout.first_column + a) * size + layout.first_column + b] += weight;
            gradient[layout.first_column + a] += weight * (prior->mean_w[b] - model->watts[b]);
        }
}

TEST(a_step_and_its_covariance_agree_with_a_dense_solve)
{
    for (enum sensor_case sensor = 0; sensor < CASE_COUNT; sensor++) {
        struct small_fit small;
        open_displaced(&small, sensor);
        struct fit *fit = &small.fit;
        struct layout layout = all_parameters(sensor);
        size_t size = layout.count;
        struct model start = fit->model;
        double matrix[MAX_SIZE * MAX_SIZE] = {0}, gradient[MAX_SIZE] = {0};
        fit_refit_noise(fit); /* as fit_optimize() does first */
        build_normal_equations(fit, layout, matrix, gradient);
        double log_determinant = reference_invert(matrix, size);
        double *step = reference_product(matrix, gradient, size, size, 1);

        fit_set_model(fit, &start);
        fit_optimize(fit, FREE_ALL, 1);
        assert_int_equal(fit->free_count, size);
        for (size_t p = 0; p < size; p++) {
            double sd = sqrt(matrix[p * size + p]);
            assert_within(*parameter_at(&fit->model, layout, p),
                          *parameter_at(&start, layout, p) + step[p], 1e-6 * sd);
            if (p < layout.response_count)
                assert_near(fit_posterior_sd(fit, p), sd, 1e-8);
        }
        assert_within(fit_evidence_loss(fit) - fit_loss(fit), log_determinant / 2, 1e-8);
        free(step);
        small_fit_close(&small);
    }
}

/* With the noise's parameters and basis held fixed, as they are during a step. */
static double loss_derivative(struct fit *fit, double *parameter, double step)
{
    double saved = *parameter, losses[2];
    for (int side = 0; side < 2; side++) {
        *parameter = side ? saved + step : saved - step;
        fit_update_prediction(fit);
        fit_apply_noise(fit);
        losses[side] = fit_loss(fit);
    }
    *parameter = saved;
    return (losses[1] - losses[0]) / (2 * step);
}

/* Without usable readings only the priors are left, and no derivative is approximate. */
TEST(the_normal_equations_have_the_gradient_of_the_loss)
{
    for (int with_readings = 0; with_readings < 2; with_readings++) {
        struct small_fit small;
        open_displaced(&small, CASE_CLOCKED);
        VEC_EACH (reading, &small.problem.readings)
            reading->usable &= with_readings;
        fit_predict(&small.fit);
        struct layout layout = all_parameters(CASE_CLOCKED);
        double matrix[MAX_SIZE * MAX_SIZE] = {0}, gradient[MAX_SIZE] = {0};
        build_normal_equations(&small.fit, layout, matrix, gradient);
        for (size_t p = with_readings ? layout.first_column : 0; p < layout.count; p++) {
            double slope = loss_derivative(&small.fit, parameter_at(&small.fit.model, layout, p),
                                           with_readings ? 0.2 : 1e-5);
            assert_within(-slope, gradient[p], (with_readings ? 1e-2 : 1e-5) * fabs(gradient[p]));
        }
        small_fit_close(&small);
    }
}

TEST(steps_in_the_watts_end_where_the_loss_is_flat)
{
    for (enum sensor_case sensor = 0; sensor < CASE_COUNT; sensor++) {
        struct small_fit small;
        small_fit_open(&small, sensor, true_model(sensor));
        struct fit *fit = &small.fit;
        memcpy(fit->model.watts, small.problem.prior.mean_w, COLUMNS * sizeof(double));
        fit_predict(fit);
        for (int round = 0; round < 4; round++)
            fit_optimize(fit, FREE_WATTS, 3);
        for (size_t c = 0; c < COLUMNS; c++) {
            double sd_w = 1 / sqrt(fit->precision[c * COLUMNS + c]);
            assert_within(loss_derivative(fit, &fit->model.watts[c], 0.1) * sd_w, 0, 0.05);
            assert_within(fit->model.watts[c], small.truth.watts[c], 6);
        }
        assert_memory_equal(fit->model.response.parameter, small.truth.response.parameter,
                            sizeof fit->model.response.parameter);
        small_fit_close(&small);
    }
}

TEST(steps_find_the_true_parameters_despite_outliers)
{
    for (enum sensor_case sensor = 0; sensor < CASE_COUNT; sensor++) {
        struct small_fit small;
        open_displaced(&small, sensor);
        struct fit *fit = &small.fit;
        fit->model.response.parameter[LOG_SMOOTHING] += 0.3;
        fit->model.response.parameter[CLOCK_EXPONENT] = 1;
        fit->model.watts[1] = 250;
        fit_predict(fit);
        for (int round = 0; round < 2; round++)
            fit_optimize(fit, FREE_ALL, 10);
        struct layout layout = all_parameters(sensor);
        reference_invert(fit->precision, layout.count);
        for (size_t p = 0; p < layout.count; p++)
            assert_within(*parameter_at(&fit->model, layout, p),
                          *parameter_at(&small.truth, layout, p),
                          3.5 * sqrt(fit->precision[p * layout.count + p]));
        assert_within(fit->model.watts[1], small.truth.watts[1], 10);
        small_fit_close(&small);
    }
}

/* Column 1 runs only once, from 1.3 s, at 700 W more than its prior expects. */
static void open_with_one_run(struct small_fit *small, double seconds)
{
    const double extra_w = 700, prior_sd_w = 50;
    small_fit_open(small, CASE_EXPONENTIAL, true_model(CASE_EXPONENTIAL));
    double before_w[READINGS], after_w[READINGS];
    predict(&small->fit, &small->truth, before_w);
    small->problem.pulse_revision++;
    VEC_EACH (pulse, &small->problem.pulses)
        if (pulse->start_s > 1.3 && pulse->start_s < 1.3 + seconds)
            pulse->column = 1;
        else if (pulse->column == 1)
            pulse->column = 3;
    struct model start = small->truth;
    start.watts[1] = small->problem.prior.mean_w[1];
    small->truth.watts[1] = start.watts[1] + extra_w;
    small->problem.prior.precision[COLUMNS + 1] = pow(prior_sd_w, -2);
    predict(&small->fit, &small->truth, after_w);
    for (size_t i = 0; i < READINGS; i++)
        small->problem.readings.items[i].watts += after_w[i] - before_w[i];
    fit_set_model(&small->fit, &start);
}

TEST(a_kernel_that_ran_once_is_not_taken_for_outliers)
{
    struct small_fit small;
    open_with_one_run(&small, 0.1);
    fit_optimize(&small.fit, FREE_ALL, 10);
    assert_between(small.fit.model.watts[1], 0, 0.7 * small.truth.watts[1]);
    fit_reconsider_outliers(&small.fit);
    assert_near(small.fit.model.watts[1], small.truth.watts[1], 0.03);
    small_fit_close(&small);
}

TEST(two_readings_are_too_few_to_overrule_a_kernels_prior)
{
    struct small_fit small;
    open_with_one_run(&small, 0.025);
    fit_optimize(&small.fit, FREE_ALL, 10);
    assert_between(small.fit.model.watts[1], 0, 0.7 * small.truth.watts[1]);
    double before_w = small.fit.model.watts[1];
    fit_reconsider_outliers(&small.fit);
    assert_within(small.fit.model.watts[1], before_w, 0);
    small_fit_close(&small);
}

TEST(a_stretch_that_no_kernel_explains_stays_an_outlier)
{
    struct small_fit small;
    small_fit_open(&small, CASE_EXPONENTIAL, true_model(CASE_EXPONENTIAL));
    for (size_t i = 65; i < 70; i++)
        small.problem.readings.items[i].watts += 400;
    fit_predict(&small.fit);
    fit_optimize(&small.fit, FREE_ALL, 10);
    fit_reconsider_outliers(&small.fit);
    for (size_t c = 0; c < COLUMNS; c++)
        assert_within(small.fit.model.watts[c], small.truth.watts[c], 6);
    small_fit_close(&small);
}

/* From a wrong phase the linearisation is poor, and full steps overshoot. */
TEST(no_step_raises_the_loss)
{
    struct small_fit small;
    small_fit_open(&small, CASE_CLOCKED, true_model(CASE_CLOCKED));
    struct fit *fit = &small.fit;
    for (size_t k = 0; k < KNOTS; k++)
        fit->model.response.phase[k] += 0.5;
    fit_predict(fit);
    for (int round = 0; round < 10; round++)
        fit_refit_noise(fit);
    for (int step = 0; step < 30; step++) {
        double before = fit_loss(fit);
        fit_optimize(fit, FREE_ALL, 1);
        assert_between(fit_loss(fit) - before, -INFINITY, 0.1); /* the noise is refitted too */
    }
    small_fit_close(&small);
}

TEST(a_parameter_stops_at_its_bound)
{
    const struct {
        enum sensor_case sensor;
        enum response_parameter parameter;
        double start, bound, truth;
    } cases[] = {
        {CASE_EXPONENTIAL, LOG_SMOOTHING, log(3.5 * PERIOD_S), log(4 * PERIOD_S), log(0.09)},
        {CASE_BOX, LOG_SMOOTHING, log(11.7 * PERIOD_S), log(12 * PERIOD_S), log(0.245)},
        {CASE_EXPONENTIAL, DELAY, 2.9 * PERIOD_S, 3 * PERIOD_S, 3.1 * PERIOD_S},
        {CASE_EXPONENTIAL, DELAY, -1.9 * PERIOD_S, -2 * PERIOD_S, -2.1 * PERIOD_S},
        {CASE_EXPONENTIAL, CLOCK_EXPONENT, 3.5, 4, 4.2},
        {CASE_EXPONENTIAL, CLOCK_EXPONENT, 0.5, 0, -0.2},
        {CASE_CLOCKED, LOG_APERTURE, log(0.95 / 1231.7), log(1 / 1231.7), log(1.05 / 1231.7)},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct small_fit small;
        struct model truth = true_model(cases[i].sensor);
        size_t p = cases[i].parameter;
        truth.prior_mean[p] = truth.response.parameter[p] = cases[i].truth;
        small_fit_open(&small, cases[i].sensor, truth);
        small.fit.model.response.parameter[p] = cases[i].start;
        fit_predict(&small.fit);
        fit_optimize(&small.fit, FREE_ALL, 10);
        assert_within(small.fit.model.response.parameter[p], cases[i].bound, 1e-12);
        small_fit_close(&small);
    }
}

/* Eliminating the response and the phase one at a time leaves the Schur complement. */
TEST(the_likelihood_marginalises_the_response_and_removes_the_prior)
{
    struct small_fit small;
    open_displaced(&small, CASE_CLOCKED);
    struct fit *fit = &small.fit;
    fit_optimize(fit, FREE_ALL, 5);
    struct likelihood likelihood = likelihood_of(fit);

    size_t size = fit->free_count, first = size - COLUMNS;
    double *full = fit->precision;
    for (size_t k = 0; k < first; k++)
        for (size_t i = k + 1; i < size; i++)
            for (size_t j = k + 1; j < size; j++)
                full[i * size + j] -= full[i * size + k] * full[k * size + j] / full[k * size + k];
    const struct prior *prior = &small.problem.prior;
    double h[COLUMNS * COLUMNS], b[COLUMNS] = {0}, covariance[COUNT_OF(h)], damped[COUNT_OF(h)];
    for (size_t i = 0; i < COLUMNS; i++)
        for (size_t j = 0, at = i * COLUMNS; j < COLUMNS; j++, at++) {
            covariance[at] = full[(first + i) * size + first + j];
            b[i] += covariance[at] * fit->model.watts[j] - prior->precision[at] * prior->mean_w[j];
            h[at] = covariance[at] - prior->precision[at];
            damped[at] = h[at] + (i == j ? pow(0.06 * LIMIT_W, -2) : 0);
        }
    reference_invert(covariance, COLUMNS);
    reference_invert(damped, COLUMNS);
    double parameters = (double)first;
    for (size_t at = 0; at < COUNT_OF(h); at++)
        parameters += covariance[at] * h[at];
    double factor = noise_information_factor(fit->residuals, READINGS, parameters);
    assert_between(factor, 0.3, 5.0 / 7);
    double *filter = reference_product(h, damped, COLUMNS, COLUMNS, COLUMNS);
    for (size_t at = 0; at < COUNT_OF(h); at++)
        filter[at] *= factor;
    double *information = reference_product(filter, h, COLUMNS, COLUMNS, COLUMNS);
    double *vector = reference_product(filter, b, COLUMNS, COLUMNS, 1);
    assert_between(relative_error(likelihood.information, information, COUNT_OF(h)), 0, 1e-9);
    assert_between(relative_error(likelihood.information_vector, vector, COLUMNS), 0, 1e-9);

    free(filter);
    free(information);
    free(vector);
    free(likelihood.information);
    free(likelihood.information_vector);
    small_fit_close(&small);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cholesky_agrees_with_gauss_jordan_elimination),
        cmocka_unit_test(a_singular_system_still_gets_a_solution),
        cmocka_unit_test(the_median_by_selection_is_that_by_sorting),
        cmocka_unit_test(products_agree_with_plain_loops),
        cmocka_unit_test(a_step_and_its_covariance_agree_with_a_dense_solve),
        cmocka_unit_test(the_normal_equations_have_the_gradient_of_the_loss),
        cmocka_unit_test(steps_in_the_watts_end_where_the_loss_is_flat),
        cmocka_unit_test(steps_find_the_true_parameters_despite_outliers),
        cmocka_unit_test(a_kernel_that_ran_once_is_not_taken_for_outliers),
        cmocka_unit_test(two_readings_are_too_few_to_overrule_a_kernels_prior),
        cmocka_unit_test(a_stretch_that_no_kernel_explains_stays_an_outlier),
        cmocka_unit_test(no_step_raises_the_loss),
        cmocka_unit_test(a_parameter_stops_at_its_bound),
        cmocka_unit_test(the_likelihood_marginalises_the_response_and_removes_the_prior),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
