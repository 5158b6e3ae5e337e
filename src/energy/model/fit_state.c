#include "energy/model/fit_state.h"

#include <math.h>

#define HELD_OUT_BLOCK 12 /* readings; long against the filter, short against the phase's drift */

void fit_open(struct fit *fit, const struct fit_problem *problem)
{
    *fit = (struct fit){.problem = problem,
                        .residuals = new_array(problem->readings.count, sizeof *fit->residuals),
                        .dynamic_w = new_array(problem->readings.count, sizeof *fit->dynamic_w),
                        .precision = new_array((size_t)MAX_FREE * MAX_FREE, sizeof(double))};
}

void fit_close(struct fit *fit)
{
    free(fit->residuals);
    free(fit->dynamic_w);
    free(fit->precision);
    tick_weights_free(&fit->weights);
    VEC_FREE(&fit->sampled);
    VEC_FREE(&fit->smoothed);
}

bool fit_holds_out(const struct fit *fit, size_t reading)
{
    return fit->holding_out && reading / HELD_OUT_BLOCK % 3 == 1;
}

static double *new_series(const struct fit *fit)
{
    return new_array(fit->problem->readings.count, sizeof(double));
}

double fit_sm_clock_factor(const struct fit *fit, const struct observation *reading)
{
    return reading->log_clock_ratio == 0
               ? 1
               : exp(fit->model.response.parameter[CLOCK_EXPONENT] * reading->log_clock_ratio);
}

void fit_read(const struct fit *fit, double later_s, double *dynamic_w)
{
    ticks_read(&fit->weights.ticks, &fit->model.response, fit->problem, fit->smoothed.items,
               later_s, dynamic_w);
}

void fit_update_residuals(struct fit *fit)
{
    const struct fit_problem *problem = fit->problem;
    const struct model *model = &fit->model;
    fit_read(fit, 0, fit->dynamic_w);
    for (size_t i = 0; i < problem->readings.count; i++) {
        const struct observation *reading = &problem->readings.items[i];
        fit->residuals[i].watts =
            reading->watts - model->watts[IDLE_COLUMN] -
            fit_sm_clock_factor(fit, reading) * fit->dynamic_w[i] -
            model->response.parameter[TEMPERATURE_SLOPE] * reading->temperature_offset_k;
    }
}

static void set_noise_basis(struct fit *fit)
{
    const struct fit_problem *problem = fit->problem;
    const struct response *response = &fit->model.response;
    double *early_w = new_series(fit), *late_w = new_series(fit);
    double timing_error_s = MAX(response->jitter_s, fit->weights.ticks.spacing_s / 6);
    fit_read(fit, -timing_error_s, early_w);
    fit_read(fit, timing_error_s, late_w);
    for (size_t i = 0; i < problem->readings.count; i++) {
        struct residual *residual = &fit->residuals[i];
        bool usable = problem->readings.items[i].usable;
        residual->fitted = usable && !fit_holds_out(fit, i);
        residual->has_previous = usable && i > 0 && problem->readings.items[i - 1].usable &&
                                 (residual[-1].fitted || !residual->fitted);
        residual->basis[NOISE_FLOOR] = 1;
        residual->basis[NOISE_ACTIVITY] = fit->dynamic_w[i] * fit->dynamic_w[i];
        residual->basis[NOISE_TIMING] = pow((late_w[i] - early_w[i]) / 2, 2);
    }
    free(early_w);
    free(late_w);
}

void fit_update_prediction(struct fit *fit)
{
    const struct ticks *ticks = &fit->weights.ticks;
    tick_weights_update(&fit->weights, &fit->model.response, fit->problem);
    VEC_EXTEND(&fit->sampled, ticks->times_s.count);
    VEC_EXTEND(&fit->smoothed, ticks->times_s.count);
    tick_weights_sample(&fit->weights, fit->model.watts, fit->sampled.items);
    ticks_smooth(ticks, &fit->model.response, fit->sampled.items, fit->smoothed.items);
    fit_update_residuals(fit);
}

void fit_apply_noise(struct fit *fit)
{
    noise_apply(&fit->model.noise, fit->residuals, fit->problem->readings.count);
}

void fit_refit_noise(struct fit *fit)
{
    set_noise_basis(fit);
    noise_fit(&fit->model.noise, fit->residuals, fit->problem->readings.count,
              fit->problem->limit_w);
}

void fit_predict(struct fit *fit)
{
    fit_update_prediction(fit);
    set_noise_basis(fit);
    fit_apply_noise(fit);
}

void fit_set_model(struct fit *fit, const struct model *model)
{
    fit->model = *model;
    fit_predict(fit);
}
