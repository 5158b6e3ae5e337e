/* The watts, the clock exponent and the temperature slope have exact derivatives. The other
 * parameters use forward differences, with steps wide enough to smooth over the kinks where a tick
 * crosses the edge of a pulse. All knots share one difference, of the whole phase, which is split
 * between the two knots around each reading. */
#include "energy/model/jacobian.h"

#define ECHO_SPACING 0.07 /* reading periods */

/* As a share of the response. In simulations, a box needs far more for its intervals to hold. */
static const double echo_sds[] = {[RESPONSE_EXPONENTIAL] = 0.04, [RESPONSE_BOX] = 0.3};

/* RESPONSE_PARAMETERS stands for the phase. 0 means that the derivative is exact. */
static double change_of(const struct fit *fit, size_t parameter)
{
    const double changes[] = {
        [LOG_SMOOTHING] = 0.02,
        [DELAY] = MAX(fit->model.response.jitter_s, fit->weights.ticks.spacing_s / 8) / 2,
        [LOG_APERTURE] = 0.04,
        [TAIL_SHARE] = 0.1,
        [RESPONSE_PARAMETERS] = 0.005,
    };
    return changes[parameter];
}

static struct response changed_response(const struct fit *fit, size_t parameter)
{
    struct response response = fit->model.response;
    if (parameter < RESPONSE_PARAMETERS)
        response.parameter[parameter] += change_of(fit, parameter);
    return response;
}

/* How much later the ticks come. */
static double tick_shift_s(const struct fit *fit, size_t parameter)
{
    return parameter == RESPONSE_PARAMETERS
               ? change_of(fit, parameter) * fit->weights.ticks.spacing_s
               : 0;
}

/* A new array: the samples after a change of each parameter from LOG_APERTURE on. */
static float *sample_changed(const struct fit *fit)
{
    _Static_assert(LOG_APERTURE + APERTURE_VARIANTS == RESPONSE_PARAMETERS + 1, "one for each");
    const struct ticks *ticks = &fit->weights.ticks;
    struct aperture apertures[APERTURE_VARIANTS];
    for (size_t i = 0; i < APERTURE_VARIANTS; i++) {
        struct response response = changed_response(fit, LOG_APERTURE + i);
        double shift_s = tick_shift_s(fit, LOG_APERTURE + i);
        apertures[i] = response_aperture(&response, ticks->spacing_s);
        apertures[i].core.from_s += shift_s;
        apertures[i].core.until_s += shift_s;
        apertures[i].tail.from_s += shift_s;
        apertures[i].tail.until_s += shift_s;
    }
    float *samples = new_array(APERTURE_VARIANTS * ticks->times_s.count, sizeof *samples);
    ticks_sample_variants(ticks, apertures, fit->problem, fit->model.watts, samples);
    return samples;
}

/* Predicts power above idle with one parameter changed. */
static void predict_changed(const struct fit *fit, size_t parameter, const float *changed_samples,
                            double *dynamic_w)
{
    const struct ticks *ticks = &fit->weights.ticks;
    struct response response = changed_response(fit, parameter);
    float *smoothed = new_array(ticks->times_s.count, sizeof *smoothed);
    ticks_smooth(ticks, &response,
                 parameter < LOG_APERTURE
                     ? fit->sampled.items
                     : changed_samples + (parameter - LOG_APERTURE) * ticks->times_s.count,
                 smoothed);
    /* Reading earlier is the same as ticking later. */
    ticks_read(ticks, &response, fit->problem, smoothed, -tick_shift_s(fit, parameter), dynamic_w);
    free(smoothed);
}

static void differentiate(const struct fit *fit, size_t parameter, const float *changed_samples,
                          double *slopes)
{
    const struct fit_problem *problem = fit->problem;
    double change = change_of(fit, parameter);
    if (change != 0)
        predict_changed(fit, parameter, changed_samples, slopes);
    for (size_t i = 0; i < problem->readings.count; i++) {
        const struct observation *reading = &problem->readings.items[i];
        double factor = fit_sm_clock_factor(fit, reading);
        if (change != 0)
            slopes[i] = factor * (slopes[i] - fit->dynamic_w[i]) / change;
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
    fit_read(fit, later_s, slopes);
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
    double *slopes = new_array(count, sizeof *slopes);
    float *changed_samples = layout.response_count > LOG_APERTURE ? sample_changed(fit) : NULL;

    tick_weights_read(&fit->weights, response, problem, jacobian + layout.first_column,
                      layout.count);
    for (size_t i = 0; i < count; i++) {
        double *row = jacobian + i * layout.count + layout.first_column;
        double factor = fit_sm_clock_factor(fit, &problem->readings.items[i]);
        for (size_t c = 0; c < columns; c++)
            row[c] *= factor;
        row[IDLE_COLUMN] = 1;
    }
    for (size_t p = 0; p < layout.response_count; p++) {
        differentiate(fit, p, changed_samples, slopes);
        for (size_t i = 0; i < count; i++)
            jacobian[i * layout.count + p] = slopes[i];
    }
    for (size_t echo = 0; echo < layout.echo_count; echo++) {
        differentiate_echo(fit, echo, slopes);
        for (size_t i = 0; i < count; i++)
            jacobian[i * layout.count + layout.first_column - layout.echo_count + echo] = slopes[i];
    }
    if (layout.knot_count)
        differentiate(fit, RESPONSE_PARAMETERS, changed_samples, slopes);
    for (size_t i = 0; layout.knot_count && i < count; i++) {
        double t_s = problem->readings.items[i].stamp_s - response_lag_s(response), fraction;
        size_t knot = response_knot(response, problem, t_s, &fraction);
        double *pair = jacobian + i * layout.count + layout.response_count + knot;
        pair[0] = slopes[i] * (1 - fraction);
        pair[1] = slopes[i] * fraction;
    }
    free(changed_samples);
    free(slopes);
    return jacobian;
}
