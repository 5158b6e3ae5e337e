/* The watts, the clock exponent and the temperature slope have exact derivatives. The other
 * parameters use forward differences, with steps wide enough to smooth over the kinks where a tick
 * crosses the edge of a pulse. All knots share one difference, of the whole phase, which is split
 * between the two knots around each reading. */
#include "energy/model/jacobian.h"

#define ECHO_SPACING 0.07 /* reading periods */

/* As a share of the response. In simulations, a box needs far more for its intervals to hold. */
static const double echo_sds[] = {[RESPONSE_EXPONENTIAL] = 0.04, [RESPONSE_BOX] = 0.3};

/* Predicts power above idle with one parameter changed. RESPONSE_PARAMETERS means the phase. */
static void predict_changed(struct fit *fit, size_t parameter, double change, double *dynamic_w)
{
    struct response response = fit->model.response;
    if (parameter < RESPONSE_PARAMETERS)
        response.parameter[parameter] += change;
    for (size_t k = 0; parameter == RESPONSE_PARAMETERS && k < response.knot_count; k++)
        response.phase[k] += change;

    if (parameter >= LOG_APERTURE) {
        ticks_place(&fit->scratch, &response, fit->problem);
        ticks_sample(&fit->scratch, &response, fit->problem, fit->model.watts);
    } else {
        ticks_copy(&fit->scratch, &fit->sampled);
    }
    ticks_smooth(&fit->scratch, &response);
    ticks_read(&fit->scratch, &response, fit->problem, 0, dynamic_w);
}

static void differentiate(struct fit *fit, size_t parameter, double *slopes)
{
    const struct fit_problem *problem = fit->problem;
    const struct response *response = &fit->model.response;
    const double changes[] = {
        [LOG_SMOOTHING] = 0.02,
        [DELAY] = MAX(response->jitter_s, fit->sampled.spacing_s / 8) / 2,
        [LOG_APERTURE] = 0.04,
        [TAIL_SHARE] = 0.1,
        [RESPONSE_PARAMETERS] = 0.005,
    };
    bool numerical = changes[parameter] != 0;
    if (numerical)
        predict_changed(fit, parameter, changes[parameter], slopes);
    for (size_t i = 0; i < problem->readings.count; i++) {
        const struct observation *reading = &problem->readings.items[i];
        double factor = fit_sm_clock_factor(fit, reading);
        if (numerical)
            slopes[i] = factor * (slopes[i] - fit->dynamic_w[i]) / changes[parameter];
        else
            slopes[i] = parameter == TEMPERATURE_SLOPE
                            ? reading->temperature_offset_k
                            : factor * fit->dynamic_w[i] * reading->log_clock_ratio;
    }
}

static void differentiate_echo(const struct fit *fit, size_t echo, double *slopes)
{
    const struct fit_problem *problem = fit->problem;
    double later_s = ((double)echo - (ECHO_COUNT - 1) / 2.0) * ECHO_SPACING * problem->period_s;
    ticks_read(&fit->smoothed, &fit->model.response, problem, later_s, slopes);
    for (size_t i = 0; i < problem->readings.count; i++)
        slopes[i] = echo_sds[fit->model.response.kind] *
                    fit_sm_clock_factor(fit, &problem->readings.items[i]) *
                    (slopes[i] - fit->dynamic_w[i]);
}

double *jacobian_of(struct fit *fit, struct layout layout)
{
    const struct fit_problem *problem = fit->problem;
    const struct response *response = &fit->model.response;
    size_t count = problem->readings.count, columns = problem->column_count;
    double *jacobian = new_array(count * layout.count, sizeof *jacobian);
    double *slopes = new_array(count * columns, sizeof *slopes);

    ticks_place(&fit->scratch, response, problem);
    ticks_sample(&fit->scratch, response, problem, NULL);
    ticks_smooth(&fit->scratch, response);
    ticks_read(&fit->scratch, response, problem, 0, slopes);
    for (size_t i = 0; i < count; i++) {
        double *row = jacobian + i * layout.count + layout.first_column;
        double factor = fit_sm_clock_factor(fit, &problem->readings.items[i]);
        for (size_t c = 0; c < columns; c++)
            row[c] = factor * slopes[i * columns + c];
        row[IDLE_COLUMN] = 1;
    }
    for (size_t p = 0; p < layout.response_count; p++) {
        differentiate(fit, p, slopes);
        for (size_t i = 0; i < count; i++)
            jacobian[i * layout.count + p] = slopes[i];
    }
    for (size_t echo = 0; echo < layout.echo_count; echo++) {
        differentiate_echo(fit, echo, slopes);
        for (size_t i = 0; i < count; i++)
            jacobian[i * layout.count + layout.first_column - layout.echo_count + echo] = slopes[i];
    }
    if (layout.knot_count)
        differentiate(fit, RESPONSE_PARAMETERS, slopes);
    for (size_t i = 0; layout.knot_count && i < count; i++) {
        double t_s = problem->readings.items[i].stamp_s - response_lag_s(response), fraction;
        size_t knot = response_knot(response, problem, t_s, &fraction);
        double *pair = jacobian + i * layout.count + layout.response_count + knot;
        pair[0] = slopes[i] * (1 - fraction);
        pair[1] = slopes[i] * fraction;
    }
    free(slopes);
    return jacobian;
}
