/* The predicted readings against the equations of docs/method.md, and their derivatives against
 * central differences. */
#include "unit/energy/small_fit.h"

static double overlap_s(const struct pulse *pulse, double from_s, double until_s)
{
    return fmax(fmin(pulse->end_s, until_s) - fmax(pulse->start_s, from_s), 0);
}

static double mean_w(const struct small_fit *small, double from_s, double until_s)
{
    double joules = 0;
    VEC_EACH (pulse, &small->problem.pulses)
        if (pulse->start_s < until_s && pulse->end_s > from_s)
            joules += pulse->height * small->truth.watts[pulse->column] *
                      overlap_s(pulse, from_s, until_s);
    return joules / (until_s - from_s);
}

/* The continuous filter, in closed form. */
static double filtered_w(const struct small_fit *small, double t_s, double tau_s)
{
    double watts = 0;
    VEC_EACH (pulse, &small->problem.pulses)
        watts +=
            pulse->height * small->truth.watts[pulse->column] *
            (exp(fmin(pulse->end_s - t_s, 0) / tau_s) - exp(fmin(pulse->start_s - t_s, 0) / tau_s));
    return watts;
}

/* Runs the converter tick by tick, from where `converter` stopped, up to a time. */
struct converter {
    int ticks;
    double watts;
};

static double converted_w(const struct small_fit *small, struct converter *converter, double t_s,
                          double tau_s)
{
    const struct response *response = &small->truth.response;
    double first_s = small->problem.first_s, length_s = small->problem.last_s - first_s;
    double aperture_s = exp(response->parameter[LOG_APERTURE]);
    double tail = response->parameter[TAIL_SHARE], decay = exp(-1 / response->clock_hz / tau_s);
    for (;; converter->ticks++) {
        double position = converter->ticks / response->clock_hz / length_s * (KNOTS - 1);
        const double *knot = &response->phase[(int)position];
        double phase = knot[0] + (knot[1] - knot[0]) * (position - floor(position));
        double tick_s = first_s + (converter->ticks + phase) / response->clock_hz;
        if (tick_s > t_s)
            return converter->watts;
        double sample_w =
            (1 - tail) * mean_w(small, tick_s - aperture_s / 2, tick_s + aperture_s / 2) +
            tail * mean_w(small, tick_s - 2 * aperture_s, tick_s + aperture_s);
        converter->watts = decay * converter->watts + (1 - decay) * sample_w;
    }
}

static double prediction_error(enum sensor_case sensor)
{
    struct small_fit small;
    struct model truth = true_model(sensor);
    truth.response.jitter_s = 1e-8;
    small_fit_open(&small, sensor, truth);
    const double *parameter = truth.response.parameter;
    double predicted[READINGS], expected[READINGS], smoothing_s = exp(parameter[LOG_SMOOTHING]);
    predict(&small.fit, &truth, predicted);
    struct converter converter = {0};
    for (size_t i = 0; i < READINGS; i++) {
        const struct observation *reading = &small.problem.readings.items[i];
        double t_s = reading->stamp_s - parameter[DELAY], dynamic_w;
        if (sensor == CASE_CLOCKED)
            dynamic_w = converted_w(&small, &converter, reading->dejittered_s - parameter[DELAY],
                                    smoothing_s);
        else if (sensor == CASE_EXPONENTIAL)
            dynamic_w = filtered_w(&small, t_s, smoothing_s);
        else
            dynamic_w = mean_w(&small, t_s - smoothing_s - reading->span_s, t_s);
        expected[i] = truth.watts[IDLE_COLUMN] +
                      pow(exp(reading->log_clock_ratio), parameter[CLOCK_EXPONENT]) * dynamic_w +
                      parameter[TEMPERATURE_SLOPE] * reading->temperature_offset_k;
    }
    small_fit_close(&small);
    return relative_error(predicted, expected, READINGS);
}

TEST(a_fine_grid_predicts_like_the_continuous_filter)
{
    assert_between(prediction_error(CASE_EXPONENTIAL), 0, 0.003);
    assert_between(prediction_error(CASE_BOX), 0, 0.003);
    assert_between(prediction_error(CASE_COUNTER), 0, 0.003);
}

TEST(a_clock_predicts_like_a_converter_run_tick_by_tick)
{
    assert_between(prediction_error(CASE_CLOCKED), 0, 1e-5);
}

/* A fit keeps the ticks' weights from one model to the next. */
TEST(a_fit_predicts_the_same_after_any_other_model)
{
    struct small_fit small;
    small_fit_open(&small, CASE_CLOCKED, true_model(CASE_CLOCKED));
    for (enum sensor_case before = 0; before < CASE_COUNT; before++)
        for (enum sensor_case sensor = 0; sensor < CASE_COUNT; sensor++) {
            struct model earlier = true_model(before), model = true_model(sensor);
            earlier.response.clock_hz *= 1.001;
            double predicted[READINGS], expected[READINGS];
            fit_set_model(&small.fit, &earlier);
            predict(&small.fit, &model, predicted);
            struct fit fresh;
            fit_open(&fresh, &small.problem);
            predict(&fresh, &model, expected);
            fit_close(&fresh);
            assert_memory_equal(predicted, expected, sizeof expected);
        }
    small_fit_close(&small);
}

/* The Jacobian filters each column on its own, by other code than the prediction's. */
TEST(columns_add_up_with_a_long_launch_and_readings_out_of_order)
{
    for (enum sensor_case sensor = 0; sensor < CASE_COUNT; sensor++) {
        struct small_fit small;
        small_fit_open(&small, sensor, true_model(sensor));
        small.problem.pulses.items[3].end_s += 2;
        small.problem.pulse_revision++;
        struct observation *readings = small.problem.readings.items, early = readings[20];
        readings[20] = readings[150];
        readings[150] = early;
        fit_predict(&small.fit);
        double *jacobian = jacobian_of(&small.fit, (struct layout){.count = COLUMNS});
        double sums[READINGS] = {0}, expected[READINGS];
        for (size_t i = 0; i < READINGS; i++) {
            for (size_t c = IDLE_COLUMN + 1; c < COLUMNS; c++)
                sums[i] += jacobian[i * COLUMNS + c] * small.truth.watts[c];
            expected[i] = fit_sm_clock_factor(&small.fit, &readings[i]) * small.fit.dynamic_w[i];
        }
        assert_between(relative_error(sums, expected, READINGS), 0, 1e-5);
        if (sensor == CASE_EXPONENTIAL)
            assert_near(small.fit.dynamic_w[60],
                        filtered_w(&small,
                                   readings[60].stamp_s - small.truth.response.parameter[DELAY],
                                   exp(small.truth.response.parameter[LOG_SMOOTHING])),
                        0.02);
        free(jacobian);
        small_fit_close(&small);
    }
}

/* Compares one column of the Jacobian with a central difference. Its overall scale must be right to
 * a third of the tolerance, so that a wide tolerance cannot hide a wrong factor. */
static void expect_derivative(enum sensor_case sensor, size_t index, double step, double tolerance)
{
    struct small_fit small;
    small_fit_open(&small, sensor, true_model(sensor));
    struct layout layout = all_parameters(sensor);
    double *jacobian = jacobian_of(&small.fit, layout);
    double above[READINGS], below[READINGS], column[READINGS], difference[READINGS];
    struct model model = small.truth;
    *parameter_at(&model, layout, index) += step;
    predict(&small.fit, &model, above);
    *parameter_at(&model, layout, index) -= 2 * step;
    predict(&small.fit, &model, below);
    double product = 0, square = 0;
    for (size_t i = 0; i < READINGS; i++) {
        column[i] = jacobian[i * layout.count + index];
        difference[i] = (above[i] - below[i]) / (2 * step);
        product += column[i] * difference[i];
        square += difference[i] * difference[i];
    }
    free(jacobian);
    small_fit_close(&small);
    assert_between(relative_error(column, difference, READINGS), 0, tolerance);
    assert_near(product / square, 1, tolerance / 3);
}

/* These are exact, but for the single precision of the ticks' values. */
TEST(derivatives_by_the_watts)
{
    for (enum sensor_case sensor = 0; sensor < CASE_COUNT; sensor++)
        for (size_t c = 0; c < COLUMNS; c++)
            expect_derivative(sensor, all_parameters(sensor).first_column + c, 50, 1e-5);
}

TEST(derivatives_by_the_clock_exponent_and_the_temperature_slope)
{
    for (enum sensor_case sensor = 0; sensor < CASE_COUNT; sensor++) {
        expect_derivative(sensor, CLOCK_EXPONENT, 1e-4, 1e-8);
        expect_derivative(sensor, TEMPERATURE_SLOPE, 1e-2, 1e-8);
    }
}

/* The estimator takes the rest as forward differences with wide steps. The predictions have kinks
 * wherever a tick crosses an edge, so single readings can differ much from the central difference.
 */
TEST(derivatives_by_the_smoothing_and_the_delay)
{
    for (enum sensor_case sensor = 0; sensor < CASE_COUNT; sensor++) {
        expect_derivative(sensor, LOG_SMOOTHING, 1e-2,
                          sensor == CASE_BOX || sensor == CASE_COUNTER ? 0.25 : 0.04);
        expect_derivative(sensor, DELAY, 3e-4, 0.35);
    }
}

TEST(derivatives_by_the_aperture_and_its_tail)
{
    expect_derivative(CASE_CLOCKED, LOG_APERTURE, 0.02, 0.25);
    expect_derivative(CASE_CLOCKED, TAIL_SHARE, 0.05, 2e-4);
}

TEST(derivatives_by_the_phase_at_each_knot)
{
    for (size_t knot = 0; knot < KNOTS; knot++)
        expect_derivative(CASE_CLOCKED, RESPONSE_PARAMETERS + knot, 0.005, 0.25);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_fine_grid_predicts_like_the_continuous_filter),
        cmocka_unit_test(a_clock_predicts_like_a_converter_run_tick_by_tick),
        cmocka_unit_test(a_fit_predicts_the_same_after_any_other_model),
        cmocka_unit_test(columns_add_up_with_a_long_launch_and_readings_out_of_order),
        cmocka_unit_test(derivatives_by_the_watts),
        cmocka_unit_test(derivatives_by_the_clock_exponent_and_the_temperature_slope),
        cmocka_unit_test(derivatives_by_the_smoothing_and_the_delay),
        cmocka_unit_test(derivatives_by_the_aperture_and_its_tail),
        cmocka_unit_test(derivatives_by_the_phase_at_each_knot),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
