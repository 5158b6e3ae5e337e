/* The statistics of `bench`, on series whose answers are known. */
#include "base/stats/random.h"
#include "bench/analysis/trials.h"
#include "bench/hammer/reference.h"
#include "bench/stats/roofline.h"
#include "unit/unit.h"

/* Every 20 ms for ten seconds. */
static reading_vec sample(double (*watts_at)(double t_s))
{
    reading_vec series = {0};
    for (int64_t t_ns = 0; t_ns <= 10 * NS_PER_S; t_ns += 20 * NS_PER_MS)
        VEC_PUSH(&series, (struct reading){t_ns, watts_at(ns_to_s(t_ns))});
    return series;
}

static double ramp_w(double t_s)
{
    return 100 + 10 * t_s;
}

TEST(power_has_its_mean_spread_and_range_over_the_middle)
{
    reading_vec watts = sample(ramp_w);
    struct power_statistics power =
        series_power(&watts, span_trimmed((struct span){0, 10 * NS_PER_S}, 0.2));
    assert_near(power.mean_w, 150, 1e-9);
    assert_near(power.min_w, 120, 1e-9);
    assert_near(power.max_w, 180, 1e-9);
    assert_near(power.readings, 301, 0);
    assert_near(power.sd_w, 0.2 * sqrt(301 * 302 / 12.0), 1e-9);
    assert_near(series_power(&watts, (struct span){NS_PER_MS, 3 * NS_PER_MS}).mean_w, 100.02, 1e-9);
    assert_true(isnan(series_power(&watts, (struct span){9 * NS_PER_S, 12 * NS_PER_S}).mean_w));
    VEC_FREE(&watts);
}

TEST(a_period_survives_late_stamps_and_equal_values)
{
    reading_vec watts = sample(ramp_w);
    for (size_t i = 1; i < watts.count; i++) {
        watts.items[i].t_ns += i % 7 == 0 ? 9 * NS_PER_MS : 0;
        watts.items[i].value = watts.items[i - (i % 11 == 0)].value;
    }
    assert_near(series_period_s(&watts, (struct span){0, TIME_MAX_NS}), 0.02, 0.01);
    series_dejitter(&watts, 0.02);
    assert_near(ns_to_s(watts.items[70].t_ns), 1.4, 1e-6);
    VEC_FREE(&watts);
}

/* A rest; then 2 s at 500 W and 4 s at 400 W, the first at twice the pace; and a warmer rest. */
static double trial_w(double t_s)
{
    return t_s < 2 ? 100 : t_s < 4 ? 500 : t_s < 8 ? 400 : 120;
}

TEST(work_and_power_are_of_the_same_middle_and_idle_is_of_both_rests)
{
    struct board board = {.period_s = 0.02, .watts = sample(trial_w)};
    VEC_PUSH(&board.channels[CHANNEL_SM_MHZ], (struct reading){0, 1000});
    VEC_PUSH(&board.channels[CHANNEL_THROTTLE_BITS], (struct reading){0, 0});
    VEC_PUSH(&board.channels[CHANNEL_THROTTLE_BITS], (struct reading){4 * NS_PER_S, 1});
    int64_t ticks_ns[] = {0, 2, 3, 4, 6, 8, 10};
    for (size_t i = 0; i < COUNT_OF(ticks_ns); i++)
        ticks_ns[i] *= NS_PER_S;
    struct trial trials[] = {{REST_TRIAL, .ticks_ns = {ticks_ns, 2}},
                             {"x", "FLOP", 1e9, NAN, 10, 2, 0, {ticks_ns + 1, 5}},
                             {REST_TRIAL, .ticks_ns = {ticks_ns + 5, 2}}};
    struct bench_analysis analysis = {
        .trim_share = 0.25, .journal.trials = {trials, 3}, .board = &board};
    struct trial_row row = trial_measure(&analysis, &trials[1]);
    double watts = (0.5 * 500 + 2.5 * 400) / 3, rate = (0.5 + 1.25) * 1e9 / 3;
    assert_near(row.watts, watts, 0.001);
    assert_near(row.rate, rate, 1e-9);
    assert_near(row.idle_watts, 110, 1e-9);
    assert_near(row.joules, 2600, 0.002);
    assert_near(row.per_joule, rate / watts, 0.001);
    assert_near(row.dynamic_joules_per_unit, (watts - 110) / rate, 0.002);
    assert_near(row.joules_per_step, 3 * watts / 17.5, 0.001);
    assert_near(row.peak_share, rate / 2e9, 1e-9);
    assert_near(row.throttled_share, 2.5 / 3, 1e-9);
    VEC_FREE(&board.watts);
    VEC_FREE(&board.channels[CHANNEL_SM_MHZ]);
    VEC_FREE(&board.channels[CHANNEL_THROTTLE_BITS]);
}

static double normal(uint64_t *random)
{
    double radius = sqrt(-2 * log(1 - random_unit(random)));
    return radius * cos(2 * M_PI * random_unit(random));
}

static struct measurement measure(double mean, double sd, int repeats, uint64_t *random)
{
    struct running_stats stats = {0};
    while (repeats--)
        running_stats_add(&stats, mean + sd * normal(random));
    return measurement_of_stats(&stats);
}

TEST(intervals_of_means_and_ratios_hold_the_truth)
{
    struct running_stats known = {0};
    for (int value = 9; value <= 11; value++)
        running_stats_add(&known, value);
    assert_near(measurement_of_stats(&known).high, 10 + 4.30265 / sqrt(3), 1e-5);

    const int trials = 1000;
    uint64_t random = 1;
    double means_held = 0, ratios_held = 0;
    for (int i = 0; i < trials; i++) {
        struct measurement a = measure(150, 6, 3, &random), b = measure(100, 1, 5, &random);
        means_held += a.low <= 150 && 150 <= a.high;
        ratios_held += measurement_ratio(a, b).low <= 1.5 && 1.5 <= measurement_ratio(a, b).high;
    }
    assert_between(means_held / trials, 0.93, 0.97);
    assert_between(ratios_held / trials, 0.94, 0.99);
    assert_true(
        isnan(measurement_ratio(measure(2, 1, 1, &random), measurement_within(1, 0.1)).low));
}

#define POINTS 12

static const double true_costs[TERM_COUNT] = {6e-12, 90e-12, 130};

static void make_points(struct roofline_point *points, double noise, uint64_t *random)
{
    for (int i = 0; i < POINTS; i++) {
        double intensity = i < 9 ? ldexp(0.5, i) : pow(8, i - 9);
        double bytes = fmin(3e12, 60e12 / intensity) / (i < 9 ? 1 : 4);
        double joules = (true_costs[0] * intensity + true_costs[1]) * bytes + true_costs[2];
        points[i] = (struct roofline_point){{intensity * bytes, bytes, 1},
                                            joules * (1 + noise * normal(random))};
    }
}

TEST(the_roofline_is_exact_without_noise_and_judges_a_point_without_having_seen_it)
{
    struct roofline_point points[POINTS];
    struct roofline model;
    make_points(points, 0, &(uint64_t){1});
    assert_true(roofline_fit(&model, points, POINTS));
    for (enum term term = 0; term < TERM_COUNT; term++)
        assert_near(model.costs[term].value, true_costs[term], 1e-9);
    points[4].joules /= 1.2;
    roofline_fit(&model, points, POINTS);
    assert_near(points[4].held_out_error, 0.2, 1e-6);
    assert_near(model.worst_error, 0.2, 1e-6);
    assert_false(roofline_fit(&model, points, 5));
}

TEST(the_rooflines_intervals_hold_the_truth)
{
    const int trials = 200;
    uint64_t random = 1;
    double held = 0;
    for (int i = 0; i < trials; i++) {
        struct roofline_point points[POINTS];
        struct roofline model;
        make_points(points, 0.03, &random);
        roofline_fit(&model, points, POINTS);
        for (enum term term = 0; term < TERM_COUNT; term++)
            held += model.costs[term].low <= true_costs[term] &&
                    true_costs[term] <= model.costs[term].high;
    }
    assert_between(held / trials / TERM_COUNT, 0.9, 0.99);
}

/* A chain that fell into a fixed point would draw far less power. */
TEST(the_hammers_values_still_toggle_after_a_launch_of_real_length)
{
    digester *const digesters[] = {reference_fp32, reference_fp64, reference_fp16,
                                   reference_integer};
    const uint32_t threads = 32;
    for (size_t i = 0; i < COUNT_OF(digesters); i++) {
        double flipped = 0;
        for (struct thread_position place = {0}; place.thread < threads; place.thread++)
            flipped +=
                __builtin_popcount(digesters[i](&(struct hammer_arguments){.rounds = 1000}, place) ^
                                   digesters[i](&(struct hammer_arguments){.rounds = 1001}, place));
        assert_between(flipped / threads, 12, 20);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(power_has_its_mean_spread_and_range_over_the_middle),
        cmocka_unit_test(a_period_survives_late_stamps_and_equal_values),
        cmocka_unit_test(work_and_power_are_of_the_same_middle_and_idle_is_of_both_rests),
        cmocka_unit_test(intervals_of_means_and_ratios_hold_the_truth),
        cmocka_unit_test(
            the_roofline_is_exact_without_noise_and_judges_a_point_without_having_seen_it),
        cmocka_unit_test(the_rooflines_intervals_hold_the_truth),
        cmocka_unit_test(the_hammers_values_still_toggle_after_a_launch_of_real_length),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
