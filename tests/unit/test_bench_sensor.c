/* `bench sensor` and `bench transitions`, on simulated boards whose parameters are known. */
#include "base/os/scratch.h"
#include "base/stats/random.h"
#include "bench/benchmarks.h"
#include "bench/workload/pulse_times.h"
#include "simulation/simulation.h"
#include "unit/unit.h"

static const double load_watts[LOAD_COUNT] = {0, 230, 400};

/* What the recorded process would have done, and have said of it. */
struct rehearsal {
    VEC(struct simulated_stretch) script;
    struct journal journal;
    double seconds;
    struct pulse_train train;
    struct results results;
};

static void add_stretch(struct rehearsal *rehearsal, double seconds, enum load load)
{
    VEC_PUSH(&rehearsal->script, (struct simulated_stretch){seconds, load_watts[load]});
    rehearsal->seconds += seconds;
    VEC_PUSH(&VEC_LAST(&rehearsal->journal.trials)->ticks_ns, s_to_ns(rehearsal->seconds));
}

static void begin_trial(struct rehearsal *rehearsal, const char *name)
{
    VEC_PUSH(&rehearsal->journal.trials, (struct trial){name});
    VEC_PUSH(&VEC_LAST(&rehearsal->journal.trials)->ticks_ns, s_to_ns(rehearsal->seconds));
}

static void add_pulses(struct rehearsal *rehearsal, int trials, double trial_s)
{
    for (int i = 0; i < trials; i++) {
        begin_trial(rehearsal, PULSES_TRIAL);
        for (double until_s = rehearsal->seconds + trial_s; rehearsal->seconds < until_s;) {
            struct on_and_off pulse = pulse_train_next(&rehearsal->train);
            add_stretch(rehearsal, pulse.on_s, LOAD_COMPUTE);
            add_stretch(rehearsal, pulse.off_s, LOAD_IDLE);
        }
    }
}

static void analyse(struct rehearsal *rehearsal, struct simulation simulation, struct plan plan,
                    bool traced)
{
    struct error error = {""};
    char *scratch = scratch_create(&error), *folder = new_string("%s/x.erg", scratch);
    simulation.script = rehearsal->script.items;
    simulation.script_count = rehearsal->script.count;
    struct simulated_truth truth = simulate(simulation, folder);
    VEC_EACH (trial, &rehearsal->journal.trials)
        VEC_EACH (t_ns, &trial->ticks_ns)
            *t_ns += truth.work_began_ns;
    struct bench_analysis analysis = {&plan, .journal = rehearsal->journal,
                                      .results = &rehearsal->results, .error = &error};
    VEC_PUSH(&analysis.capture.boards, (struct board){{SIMULATED_SENSOR_ID, .limit_w = 700}});
    require(capture_load(&analysis.capture, folder, &error));
    analysis.capture.launches.count *= traced;
    analysis.board = analysis.capture.boards.items;
    benchmark_named(plan.benchmark)->analyse(&analysis);
    capture_free(&analysis.capture);
    journal_free(&rehearsal->journal);
    VEC_FREE(&rehearsal->script);
    scratch_remove(scratch);
    free(folder);
    free(truth.joules);
}

static struct results sense(struct simulation simulation, double trial_s, bool traced)
{
    struct rehearsal rehearsal = {.train = {simulation.seed, true}};
    add_pulses(&rehearsal, 3, trial_s);
    analyse(&rehearsal, simulation, (struct plan){"sensor"}, traced);
    return rehearsal.results;
}

static struct results switch_levels(struct simulation simulation, double dwell_s)
{
    static const enum load tour[] = {LOAD_IDLE, LOAD_MEMORY,  LOAD_COMPUTE,
                                     LOAD_IDLE, LOAD_COMPUTE, LOAD_MEMORY};
    struct rehearsal rehearsal = {.train = {simulation.seed}};
    add_pulses(&rehearsal, 4, 4 * dwell_s);
    for (size_t i = 0; i <= 6 * COUNT_OF(tour); i++) {
        enum load load = tour[i % COUNT_OF(tour)];
        begin_trial(&rehearsal, load_names[load]);
        add_stretch(&rehearsal, dwell_s * (1 + 0.1 * random_unit(&rehearsal.train.random)), load);
    }
    analyse(&rehearsal, simulation, (struct plan){"transitions", dwell_s}, true);
    return rehearsal.results;
}

static double value_of(const struct results *results, const char *metric)
{
    return results_value(results, (struct result){.metric = metric});
}

static bool says(const struct results *results, const char *words)
{
    VEC_EACH (note, &results->notes)
        if (strstr(note->text, words))
            return true;
    return false;
}

TEST(a_converter_and_its_filter_are_found_with_or_without_tracing)
{
    for (uint64_t seed = 1; seed <= 2; seed++) {
        double clock_hz = seed == 1 ? 1245.4 : 870, smoothing_s = seed == 1 ? 0.013 : 0.03;
        struct results results =
            sense((struct simulation){seed, .clock_hz = clock_hz, .smoothing_s = smoothing_s,
                                      .noise_w = 1},
                  5, seed == 1);
        assert_near(value_of(&results, "period"), 0.02, 0.005);
        assert_near(value_of(&results, "time_constant"), smoothing_s, 0.04);
        assert_between(value_of(&results, "delay"), 0.0026, 0.0044);
        assert_near(value_of(&results, "converter_rate"), clock_hz, 0.0005);
        assert_near(value_of(&results, "aperture"), 1 / clock_hz / 6, 0.3);
        assert_int_equal(says(&results, "timed by the host"), seed == 2);
        results_free(&results);
    }
}

/* As of an A100, an Ada card, and the mean of a second. */
TEST(a_mean_over_a_window_is_told_from_a_filter_and_has_no_clock)
{
    static const double windows_s[] = {0.025, 0.1, 1};
    for (size_t i = 0; i < COUNT_OF(windows_s); i++) {
        struct results results =
            sense((struct simulation){i, .sensor = SENSOR_BOX, .period_s = 0.1,
                                      .smoothing_s = windows_s[i], .noise_w = 1, .jitter_s = 1e-4},
                  8, true);
        assert_near(value_of(&results, "period"), 0.1, 0.005);
        assert_near(value_of(&results, "window"), windows_s[i], 0.1);
        assert_true(isnan(value_of(&results, "time_constant")));
        assert_true(says(&results, "no converter clock"));
        results_free(&results);
    }
}

struct verdicts {
    double count, times_held, energies_held, times_resolved, longest_bound_s;
};

static void judge(struct verdicts *verdicts, struct simulation simulation)
{
    struct results results = switch_levels(simulation, 0.5);
    double true_s = simulation.slow_s * log(fmax(fabs(simulation.slow_share) / 0.1, 1));
    for (enum load from = 0; from < LOAD_COUNT; from++)
        for (enum load to = 0; to < LOAD_COUNT; to++) {
            const char *name = results_text(&results, "%s to %s", load_names[from], load_names[to]);
            const struct result *time =
                results_find(&results, (struct result){.name = name, .metric = "settling_time"});
            const struct result *energy =
                results_find(&results, (struct result){.name = name, .metric = "extra_joules"});
            if (from == to)
                continue;
            require(time && energy);
            double true_j =
                (load_watts[from] - load_watts[to]) * simulation.slow_share * simulation.slow_s;
            verdicts->count++;
            verdicts->times_held += time->measured.low <= true_s && true_s <= time->measured.high;
            verdicts->energies_held +=
                energy->measured.low <= true_j && true_j <= energy->measured.high;
            verdicts->times_resolved += time->measured.low > 0;
            verdicts->longest_bound_s = fmax(verdicts->longest_bound_s, time->measured.high);
        }
    results_free(&results);
}

static struct verdicts judge_board(double slow_share, double slow_s)
{
    struct verdicts verdicts = {0};
    for (uint64_t seed = 1; seed <= 4; seed++)
        judge(&verdicts,
              (struct simulation){seed, .noise_w = 1, .slow_share = slow_share, .slow_s = slow_s});
    print_message(
        "%.0f%% in %.0f ms: of %.0f, %.0f times and %.0f energies held, and %.0f times resolved\n",
        100 * slow_share, 1e3 * slow_s, verdicts.count, verdicts.times_held, verdicts.energies_held,
        verdicts.times_resolved);
    assert_between(verdicts.times_held / verdicts.count, 0.85, 1);
    assert_between(verdicts.energies_held / verdicts.count, 0.85, 1);
    return verdicts;
}

TEST(the_sensors_lag_is_not_taken_for_a_transition)
{
    struct verdicts verdicts = judge_board(0, 0);
    assert_between(verdicts.times_resolved, 0, 1);
    assert_between(verdicts.longest_bound_s, 0, 0.03);
}

TEST(a_slow_part_and_an_overshoot_are_measured)
{
    assert_between(judge_board(0.4, 0.05).times_resolved, 22, 24);
    assert_between(judge_board(-0.3, 0.07).times_resolved, 22, 24);
}

TEST(a_sensor_that_is_too_slow_gives_advice_and_no_figures)
{
    struct results results =
        switch_levels((struct simulation){1, .sensor = SENSOR_BOX, .period_s = 0.1,
                                          .smoothing_s = 0.4, .noise_w = 1},
                      0.5);
    assert_true(isnan(value_of(&results, "extra_joules")));
    assert_true(says(&results, "--duration"));
    results_free(&results);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_converter_and_its_filter_are_found_with_or_without_tracing),
        cmocka_unit_test(a_mean_over_a_window_is_told_from_a_filter_and_has_no_clock),
        cmocka_unit_test(the_sensors_lag_is_not_taken_for_a_transition),
        cmocka_unit_test(a_slow_part_and_an_overshoot_are_measured),
        cmocka_unit_test(a_sensor_that_is_too_slow_gives_advice_and_no_figures),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
