#include "base/stats/random.h"
#include "base/stats/t_test.h"
#include "diff/diff.h"
#include "report/views/kernel.h"
#include "unit.h"

#define KERNELS 30
#define MAX_RUNS 6
#define TRIALS 400

struct scenario {
    size_t before, after; /* runs */
    double drift;         /* of a whole run, as a standard deviation */
    double jitter;        /* of each kernel on top */
    double change;        /* of the third kernel */
};

static double normal(uint64_t *seed)
{
    return sqrt(-2 * log(1 - random_unit(seed))) * cos(2 * M_PI * random_unit(seed));
}

/* Kernels whose energy falls off as 1/n. */
static struct profile *simulate(const struct scenario *scenario, bool changed, uint64_t *seed)
{
    struct profile *profile = profile_create();
    double speed = 1 + scenario->drift * normal(seed), warmth = 1 + scenario->drift * normal(seed);

    for (size_t i = 0; i < KERNELS; i++) {
        double work = (changed && i == 2 ? 1 + scenario->change : 1) / (double)(i + 1);
        double seconds = work * speed * (1 + scenario->jitter * normal(seed));
        double joules = 400 * work * warmth * (1 + scenario->jitter * normal(seed));
        double margin_j = 1.96 * scenario->jitter * joules;
        VEC_PUSH(kernel_rows(profile),
                 (struct kernel_row){{profile_text(profile, "k%zu", i), 100, seconds, joules},
                                     joules - margin_j,
                                     joules + margin_j,
                                     .basis = BASIS_FITTED,
                                     .kind = KIND_KERNEL});
        profile->run.seconds += seconds;
        profile->run.joules += joules;
    }
    return profile;
}

/* The share of trials in which a row of that name, or any row, changed. */
static double share_flagged(struct scenario scenario, const char *name)
{
    uint64_t seed = 6;
    double flagged = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        struct profile *runs[2 * MAX_RUNS];
        for (size_t run = 0; run < scenario.before + scenario.after; run++)
            runs[run] = simulate(&scenario, run >= scenario.before, &seed);
        struct diff diff = diff_compare((struct side){runs, scenario.before},
                                        (struct side){runs + scenario.before, scenario.after},
                                        DEFAULT_DRIFT_PERCENT);
        bool any = false;
        VEC_EACH (row, &diff.rows)
            any |= (!name || text_equal(row->tally.name, name)) &&
                   (change_is_real(&row->energy) || change_is_real(&row->time));
        flagged += any;
        diff_free(&diff);
        for (size_t run = 0; run < scenario.before + scenario.after; run++)
            profile_free(runs[run]);
    }
    print_message("%zu v %zu runs, drift %g, jitter %g, change %g: %.1f%% flagged\n",
                  scenario.before, scenario.after, scenario.drift, scenario.jitter, scenario.change,
                  100 * flagged / TRIALS);
    return flagged / TRIALS;
}

TEST(critical_values_match_the_tables)
{
    assert_near(critical_value(0.05, 0), 1.95996, 1e-5);
    assert_near(critical_value(0.05, 1), 12.7062, 1e-5);
    assert_near(critical_value(0.05, 2), 4.30265, 1e-5);
    assert_near(critical_value(0.01, 5), 4.03214, 1e-5);
    assert_near(critical_value(0.001, 30), 3.64596, 1e-5);
}

TEST(unchanged_code_passes_19_times_in_20)
{
    const struct scenario scenarios[] = {{1, 1, 0.015, 0.02, 0}, {2, 1, 0.015, 0.02, 0},
                                         {2, 2, 0.015, 0.02, 0}, {3, 3, 0.05, 0.05, 0},
                                         {3, 3, 0.02, 0.01, 0},  {3, 3, 0.001, 0.1, 0},
                                         {6, 6, 0.1, 0.02, 0}};
    for (size_t i = 0; i < COUNT_OF(scenarios); i++)
        assert_between(share_flagged(scenarios[i], NULL), 0, 0.05);
}

/* Fewer than three runs a side often cannot show that the allowance is too small. */
TEST(more_runs_help_where_the_drift_is_more_than_allowed)
{
    assert_between(share_flagged((struct scenario){1, 1, 0.05, 0.05, 0}, NULL), 0.5, 1);
    assert_between(share_flagged((struct scenario){2, 2, 0.05, 0.05, 0}, NULL), 0, 0.1);
    assert_between(share_flagged((struct scenario){1, 3, 0.02, 0.02, 0}, NULL), 0, 0.1);
}

static double margin_of(size_t before, size_t after, double spread)
{
    struct quantity joules = {DEFAULT_DRIFT_PERCENT};
    for (size_t run = 0; run < before + after; run++)
        quantity_add(&joules, run >= before, (struct figure){100 + (run % 2 ? spread : 0), 1});
    struct change change = quantity_change(&joules, (struct change_test){TOTAL_ENERGY_ALPHA});
    return change.margin / change.before;
}

TEST(more_runs_never_widen_the_margin_of_runs_within_the_allowance)
{
    for (int spread = 0; spread <= 4; spread++)
        for (size_t before = 1; before <= MAX_RUNS; before++)
            for (size_t after = 1; after <= MAX_RUNS; after++)
                assert_between(margin_of(before, after, spread), 0, margin_of(1, 1, spread));
    assert_between(margin_of(2, 1, 10), 0.1, 0.5);
}

TEST(real_changes_are_found)
{
    assert_between(share_flagged((struct scenario){1, 1, 0.015, 0.01, 0.15}, "k2"), 0.9, 1);
    assert_between(share_flagged((struct scenario){3, 3, 0.01, 0.01, 0.15}, "k2"), 0.9, 1);
    assert_between(share_flagged((struct scenario){6, 6, 0.01, 0.01, 0.05}, "k2"), 0.9, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(critical_values_match_the_tables),
        cmocka_unit_test(unchanged_code_passes_19_times_in_20),
        cmocka_unit_test(more_runs_help_where_the_drift_is_more_than_allowed),
        cmocka_unit_test(more_runs_never_widen_the_margin_of_runs_within_the_allowance),
        cmocka_unit_test(real_changes_are_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
