#include "energy/model/gauss_newton.h"

#include <math.h>

#include "energy/matrix.h"
#include "energy/model/jacobian.h"

#define PHASE_CURVATURE_SD 0.02 /* cycles, for second differences from knot to knot */
#define LINEAR_ROUNDS 3
#define MIN_STEP_GAIN 3.0      /* in log likelihood */
#define MIN_IGNORED_READINGS 4 /* fewer may be a glitch, which any brief kernel could absorb */
/* Shares of the power limit. */
#define MIN_IGNORED_MISS 0.1
#define TRUSTED_MISS 0.03

static struct layout layout_of(const struct fit *fit, enum free_parameters which)
{
    struct layout layout = {0};
    const struct response *response = &fit->model.response;
    if (which == FREE_ALL) {
        layout.response_count = response->clock_hz > 0 ? RESPONSE_PARAMETERS : LOG_APERTURE;
        layout.knot_count = response->clock_hz > 0 ? response->knot_count : 0;
    }
    layout.first_column = layout.response_count + layout.knot_count;
    layout.count = layout.first_column + fit->problem->column_count;
    return layout;
}

/* One standard deviation of a parameter's prior. */
static double prior_sd(const struct fit *fit, enum response_parameter parameter)
{
    const double sds[RESPONSE_PARAMETERS] = {
        [LOG_SMOOTHING] = 0.5, [DELAY] = 0.3 * fit->problem->period_s,
        [CLOCK_EXPONENT] = 1,  [TEMPERATURE_SLOPE] = 0.001 * fit->problem->limit_w,
        [LOG_APERTURE] = 0.4,  [TAIL_SHARE] = 0.2,
    };
    /* During clock recovery, a free aperture could widen until a wrong phase covers the right
     * one. */
    const double tightening = 8;
    return sds[parameter] / (fit->holding_out && parameter >= LOG_APERTURE ? tightening : 1);
}

static double phase_curvature(const struct response *response, size_t knot)
{
    return response->phase[knot - 1] - 2 * response->phase[knot] + response->phase[knot + 1];
}

static double prior_loss(const struct fit *fit)
{
    const struct model *model = &fit->model;
    const struct prior *prior = &fit->problem->prior;
    struct layout layout = layout_of(fit, FREE_ALL);
    size_t columns = fit->problem->column_count;
    double loss = 0, deviation_w[MAX_COLUMNS];
    for (size_t p = 0; p < layout.response_count; p++)
        loss +=
            pow((model->response.parameter[p] - model->prior_mean[p]) / prior_sd(fit, p), 2) / 2;
    for (size_t k = 1; k + 1 < layout.knot_count; k++)
        loss += noise_loss(phase_curvature(&model->response, k) / PHASE_CURVATURE_SD, 1);
    for (size_t c = 0; c < columns; c++)
        deviation_w[c] = model->watts[c] - prior->mean_w[c];
    for (size_t c = 0; c < columns; c++)
        loss +=
            deviation_w[c] * vector_dot(prior->precision + c * columns, deviation_w, columns) / 2;
    return loss;
}

static double reading_loss(const struct fit *fit)
{
    double loss = 0;
    for (size_t i = 0; i < fit->problem->readings.count; i++)
        if (fit->residuals[i].fitted)
            loss += noise_loss(fit->residuals[i].innovation_w, fit->residuals[i].variance);
    return loss;
}

double fit_loss(const struct fit *fit)
{
    return reading_loss(fit) + prior_loss(fit);
}

double fit_evidence_loss(const struct fit *fit)
{
    return fit_loss(fit) + fit->log_determinant / 2;
}

/* A new matrix: the last rows and columns. */
static double *last_block(const double *all, size_t size, size_t columns)
{
    size_t first = size - columns;
    double *block = new_array(columns * columns, sizeof *block);
    for (size_t c = 0; c < columns; c++)
        memcpy(block + c * columns, all + (first + c) * size + first, columns * sizeof *all);
    return block;
}

double *fit_watts_covariance(const struct fit *fit)
{
    size_t size = fit->free_count;
    double *all = copy_array(fit->precision, size * size, sizeof *all);
    matrix_invert(all, size);
    double *covariance = last_block(all, size, fit->problem->column_count);
    free(all);
    return covariance;
}

double fit_posterior_sd(const struct fit *fit, enum response_parameter parameter)
{
    double column[MAX_FREE] = {0};
    double *factor = copy_array(fit->precision, fit->free_count * fit->free_count, sizeof *factor);
    column[parameter] = 1;
    matrix_solve(factor, column, fit->free_count);
    free(factor);
    return sqrt(column[parameter]);
}

/* The normal equations are `precision * step = gradient`, where the gradient is that of the log
 * posterior. A reading that misses by more than `max_miss_w` is weighed as if it missed by that. */
static void add_readings(const struct fit *fit, const double *jacobian, size_t size,
                         double max_miss_w, double *precision, double *gradient)
{
    size_t count = fit->problem->readings.count, used = 0;
    double *rows = new_array(count * size, sizeof *rows);
    for (size_t i = 0; i < count; i++) {
        const struct residual *residual = &fit->residuals[i];
        if (!residual->fitted)
            continue;
        const double *slopes = jacobian + i * size;
        const double *before = residual->has_previous ? slopes - size : slopes;
        double rho = residual->has_previous ? fit->model.noise.autocorrelation : 0;
        double miss_w = fmin(fabs(residual->innovation_w), max_miss_w);
        double scale = sqrt(noise_weight(miss_w, residual->variance));
        double *row = rows + used++ * size;
        for (size_t p = 0; p < size; p++) {
            row[p] = scale * (slopes[p] - rho * before[p]);
            gradient[p] += row[p] * scale * residual->innovation_w;
        }
    }
    matrix_add_gram(precision, rows, used, size);
    free(rows);
}

static void add_priors(const struct fit *fit, struct layout layout, double *precision,
                       double *gradient)
{
    const struct model *model = &fit->model;
    size_t size = layout.count, columns = fit->problem->column_count;
    for (size_t p = 0; p < layout.response_count; p++) {
        double weight = pow(prior_sd(fit, p), -2);
        precision[p * size + p] += weight;
        gradient[p] += weight * (model->prior_mean[p] - model->response.parameter[p]);
    }
    for (size_t k = 0; k < layout.knot_count; k++) {
        size_t at = layout.response_count + k;
        precision[at * size + at] += 1; /* damping: a phase is never off by more than a cycle */
        if (k == 0 || k + 1 == layout.knot_count)
            continue;
        static const double stencil[] = {1, -2, 1};
        double curvature = phase_curvature(&model->response, k);
        double weight = noise_weight(curvature, PHASE_CURVATURE_SD * PHASE_CURVATURE_SD);
        for (size_t a = 0; a < 3; a++) {
            gradient[at - 1 + a] -= weight * stencil[a] * curvature;
            for (size_t b = 0; b < 3; b++)
                precision[(at - 1 + a) * size + at - 1 + b] += weight * stencil[a] * stencil[b];
        }
    }
    for (size_t at = layout.first_column - layout.echo_count; at < layout.first_column; at++)
        precision[at * size + at] += 1;
    const struct prior *prior = &fit->problem->prior;
    for (size_t a = 0; a < columns; a++)
        for (size_t b = 0; b < columns; b++) {
            double weight = prior->precision[a * columns + b];
            precision[(layout.first_column + a) * size + layout.first_column + b] += weight;
            gradient[layout.first_column + a] += weight * (prior->mean_w[b] - model->watts[b]);
        }
}

static void apply_step(struct fit *fit, struct layout layout, const double *step, double length)
{
    struct response *response = &fit->model.response;
    double period_s = fit->problem->period_s, *parameter = response->parameter;
    for (size_t p = 0; p < layout.response_count; p++)
        parameter[p] += length * step[p];
    for (size_t k = 0; k < layout.knot_count; k++)
        response->phase[k] += CLAMP(length * step[layout.response_count + k], -0.2, 0.2);
    for (size_t c = 0; c < fit->problem->column_count; c++)
        fit->model.watts[c] += length * step[layout.first_column + c];

    /* The response must stay within the window's margins, and the aperture within one tick. */
    double max_smoothing_s = period_s * (response->kind == RESPONSE_BOX ? 12 : 4);
    parameter[LOG_SMOOTHING] =
        CLAMP(parameter[LOG_SMOOTHING], log(period_s / 200), log(max_smoothing_s));
    parameter[DELAY] = CLAMP(parameter[DELAY], -2 * period_s, 3 * period_s);
    parameter[CLOCK_EXPONENT] = CLAMP(parameter[CLOCK_EXPONENT], 0, 4);
    if (response->clock_hz > 0)
        parameter[LOG_APERTURE] = CLAMP(parameter[LOG_APERTURE], log(0.02 / response->clock_hz),
                                        log(1 / response->clock_hz));
}

static void solve_step(struct fit *fit, struct layout layout, const double *jacobian,
                       double max_miss_w, double *step)
{
    size_t size = fit->free_count = layout.count;
    memset(step, 0, size * sizeof *step);
    memset(fit->precision, 0, size * size * sizeof *fit->precision);
    add_readings(fit, jacobian, size, max_miss_w, fit->precision, step);
    add_priors(fit, layout, fit->precision, step);
    double *factor = copy_array(fit->precision, size * size, sizeof *factor);
    fit->log_determinant = matrix_solve(factor, step, size);
    free(factor);
}

/* Predictions are linear in the watts, so the reweighting rounds can share one Jacobian. */
static double linear_step(struct fit *fit, struct layout layout, const double *jacobian)
{
    size_t count = fit->problem->readings.count;
    double loss_before = fit_loss(fit), step[MAX_FREE];
    for (int round = 0; round < LINEAR_ROUNDS; round++) {
        solve_step(fit, layout, jacobian, INFINITY, step);
        apply_step(fit, layout, step, 1);
        for (size_t i = 0; i < count; i++) {
            double change_w = vector_dot(jacobian + i * layout.count, step, layout.count);
            fit->residuals[i].watts -= change_w;
            fit->dynamic_w[i] += change_w - step[IDLE_COLUMN];
            fit->residuals[i].basis[NOISE_ACTIVITY] = fit->dynamic_w[i] * fit->dynamic_w[i];
        }
        noise_fit(&fit->model.noise, fit->residuals, count, fit->problem->limit_w);
    }
    fit_update_prediction(fit);
    fit_refit_noise(fit);
    return loss_before - fit_loss(fit);
}

static double damped_step(struct fit *fit, struct layout layout, const double *jacobian)
{
    struct model before = fit->model;
    double loss_before = fit_loss(fit), step[MAX_FREE];
    solve_step(fit, layout, jacobian, INFINITY, step);
    for (int halvings = 0; halvings < 3; halvings++) {
        apply_step(fit, layout, step, ldexp(1, -halvings));
        fit_update_prediction(fit);
        fit_apply_noise(fit);
        if (fit_loss(fit) < loss_before) {
            fit_refit_noise(fit);
            return loss_before - fit_loss(fit);
        }
        fit->model = before;
    }
    fit_predict(fit);
    return 0;
}

/* Returns the decrease of the loss. */
static double gauss_newton_step(struct fit *fit, struct layout layout)
{
    double *jacobian = jacobian_of(fit, layout);
    double gain = (layout.first_column ? damped_step : linear_step)(fit, layout, jacobian);
    free(jacobian);
    return gain;
}

void fit_optimize(struct fit *fit, enum free_parameters which, int max_steps)
{
    fit_refit_noise(fit);
    struct layout layout = layout_of(fit, which);
    for (int step = 0; step < max_steps && gauss_newton_step(fit, layout) > MIN_STEP_GAIN; step++) {
    }
}

double *fit_watts_with_echoes(struct fit *fit, double *watts)
{
    struct layout layout = layout_of(fit, FREE_ALL);
    layout.echo_count = ECHO_COUNT;
    layout.first_column += ECHO_COUNT;
    layout.count += ECHO_COUNT;
    size_t size = layout.count, columns = fit->problem->column_count;
    double *jacobian = jacobian_of(fit, layout), *all = new_array(size * size, sizeof *all);
    double gradient[MAX_FREE + ECHO_COUNT] = {0};
    add_readings(fit, jacobian, size, INFINITY, all, gradient);
    add_priors(fit, layout, all, gradient);
    matrix_invert(all, size);
    for (size_t c = 0; c < columns; c++)
        watts[c] = fit->model.watts[c] +
                   vector_dot(all + (layout.first_column + c) * size, gradient, size);
    double *covariance = last_block(all, size, columns);
    free(all);
    free(jacobian);
    return covariance;
}

static bool ignores_a_stretch(const struct fit *fit)
{
    double min_miss_w = MIN_IGNORED_MISS * fit->problem->limit_w;
    size_t above = 0, below = 0;
    for (size_t i = 0; i < fit->problem->readings.count; i++) {
        double miss_w = fit->residuals[i].fitted ? fit->residuals[i].watts : 0;
        above = miss_w > min_miss_w ? above + 1 : 0;
        below = miss_w < -min_miss_w ? below + 1 : 0;
        if (MAX(above, below) == MIN_IGNORED_READINGS)
            return true;
    }
    return false;
}

void fit_reconsider_outliers(struct fit *fit)
{
    if (!ignores_a_stretch(fit))
        return;
    struct model before = fit->model;
    double loss_before = fit_loss(fit), step[MAX_FREE];
    struct layout layout = layout_of(fit, FREE_WATTS);
    double *jacobian = jacobian_of(fit, layout);
    solve_step(fit, layout, jacobian, TRUSTED_MISS * fit->problem->limit_w, step);
    free(jacobian);
    apply_step(fit, layout, step, 1);
    fit_predict(fit);
    fit_optimize(fit, FREE_WATTS, 2);
    if (!(fit_loss(fit) < loss_before - MIN_STEP_GAIN))
        fit_set_model(fit, &before);
    fit_optimize(fit, FREE_ALL, 2); /* also renews the precision, which the try overwrote */
}

static void keep_if_better(struct fit *fit, struct response *best, double *best_loss)
{
    const double min_gain = 0.5;
    fit_update_residuals(fit);
    fit_apply_noise(fit);
    double loss = fit_loss(fit);
    if (loss < *best_loss - min_gain) {
        *best_loss = loss;
        *best = fit->model.response;
    }
    fit->model.response = *best;
}

void fit_tune_timing(struct fit *fit, double delay_range_s)
{
    struct response *response = &fit->model.response, best = *response;
    double best_loss = fit_loss(fit);
    const int steps = 8; /* to each side, at each of two scales */
    for (int scale = 0; scale < 2; scale++) {
        double centre_s = response->parameter[DELAY];
        double step_s = delay_range_s / pow(steps, scale + 1);
        for (int step = -steps; step <= steps; step++) {
            response->parameter[DELAY] = centre_s + step * step_s;
            keep_if_better(fit, &best, &best_loss);
        }
    }
    static const double jitters[] = {0.003, 0.007, 0.015, 0.03, 0.07, 0.15, 0.3}; /* periods */
    for (size_t i = 0; i < COUNT_OF(jitters); i++) {
        response->jitter_s = jitters[i] * fit->problem->period_s;
        keep_if_better(fit, &best, &best_loss);
    }
    response->dejittered = fit->problem->periodic && !response->dejittered;
    keep_if_better(fit, &best, &best_loss);
    fit_update_residuals(fit);
    fit_refit_noise(fit);
}
