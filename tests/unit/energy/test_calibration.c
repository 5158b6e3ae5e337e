/* The effect of a saved sensor response on the fit. */
#include <math.h>

#include "base/text.h"
#include "simulation/trial.h"
#include "unit/unit.h"

struct result {
    struct sensor_row sensor; /* without its strings */
    double error;
};

static struct result run(struct simulation simulation, struct known_response saved)
{
    struct outcome outcome = {0};
    struct analysis_options options = {.calibration = {SIMULATED_MODEL, 700, "buffered_mw", saved}};
    simulation.noise_w = 2;
    struct profile *profile = trial_run_with(simulation, &options, &outcome);
    struct result result = {sensor_rows(profile)->items[0], outcome.error / outcome.kernels};
    profile_free(profile);
    print_message("error %.1f%%, smoothing %.1f ms, delay %.1f ms\n", 100 * result.error,
                  1e3 * result.sensor.smoothing_s, 1e3 * result.sensor.delay_s);
    return result;
}

static const struct known_response nothing;

TEST(it_helps_a_run_of_ten_readings)
{
    struct simulation brief = {.seconds = 1,
                               .kernel_count = 4,
                               .burst_s = 0.05,
                               .sensor = SENSOR_BOX,
                               .period_s = 0.1,
                               .smoothing_s = 0.1};
    double blind = 0, told = 0;
    for (brief.seed = 1; brief.seed <= 8; brief.seed++) {
        blind += run(brief, nothing).error;
        told += run(brief, (struct known_response){true, 0.1, 0.0034}).error;
    }
    assert_between(told / blind, 0, 0.9);
}

TEST(the_readings_overrule_one_that_is_wrong_or_absurd)
{
    const struct simulation shuffled = {1, 6, ORDER_SHUFFLE, .kernel_us = 200, .clock_hz = 1190.2};
    const struct known_response wrong[] = {{true, 0.1, 0.03, 700, 2e-4},
                                           {false, 0.002, 0.02, 2380.4, 1e-4},
                                           {false, 1e300, -1e300, INFINITY, NAN}};
    struct result blind = run(shuffled, nothing);
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        struct result misled = run(shuffled, wrong[i]);
        assert_near(misled.sensor.smoothing_s, blind.sensor.smoothing_s, 0.05);
        assert_near(misled.sensor.converter_hz, 1190.2, 1e-3);
        assert_between(misled.error, 0, blind.error + 0.01);
    }
}

TEST(a_saved_clock_is_not_reported_as_found)
{
    struct result result =
        run((struct simulation){1, 4, ORDER_SHUFFLE, .sensor = SENSOR_EXPONENTIAL},
            (struct known_response){false, 0.013, 0.0034, 1210, 1.3e-4});
    assert_false(result.sensor.converter_hz > 0 || result.sensor.locked_share > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_helps_a_run_of_ten_readings),
        cmocka_unit_test(the_readings_overrule_one_that_is_wrong_or_absurd),
        cmocka_unit_test(a_saved_clock_is_not_reported_as_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
