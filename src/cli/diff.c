#include "diff/diff.h"

#include <math.h>

#include "cli/calibration_option.h"
#include "cli/command.h"
#include "cli/progress.h"
#include "cli/time_range_checks.h"
#include "diff/comparability.h"
#include "diff/diff_cost.h"
#include "diff/each/each.h"
#include "diff/each/left_out.h"
#include "diff/render.h"
#include "diff/run_faults.h"
#include "diff/unequal_work.h"
#include "report/cost/run_cost.h"
#include "report/profile_build.h"
#include "report/steady/step_region.h"
#include "table/csv.h"
#include "trace/runs/repeated_run.h"

#define UNDIVIDED SIZE_MAX

static struct analysis_options options;
static struct tariff_options tariff_options;
static struct tariff tariff;
static const char *format_name = "table", *calibration_path, *each_region;
static size_t before_count = UNDIVIDED, max_rows = 20, skip = FIND_WARM_UP;
static double drift_percent, fail_percent; /* 0 if not given */

struct runs {
    VEC(struct profile *) profiles;
    VEC(struct run_faults) faults;
    const char *region;                  /* that of --each, or the first run's steps, or NULL */
    VEC(struct steady_profile) steadies; /* of that region, while every run has had it */
};

static const struct option_spec option_specs[] = {
    {"--vs", 0, OPTION_DIVIDER, &before_count, NULL, "between the runs before and the runs after",
     NULL},
    {"--each", 0, OPTION_TEXT, &each_region, "REGION",
     "compare one steady instance of this region, or one unit of its work", NULL},
    {"--skip", 0, OPTION_NUMBER, &skip, "N",
     "the first N instances are the warm-up (found by itself)", NULL},
    {"--fail-above", 0, OPTION_PERCENT, &fail_percent, "PERCENT",
     "exit with 1 if the energy really rose, and by more than this", NULL},
    {"--drift", 0, OPTION_PERCENT, &drift_percent, "PERCENT",
     "how much two runs may differ by chance (5%; for instances, 2%)", NULL},
    {"--format", 0, OPTION_TEXT, &format_name, "FORMAT", "table (the default), csv or json", NULL},
    {"--top", 'n', OPTION_COUNT, &max_rows, "N", "in a table, show N kernels and N regions (20)",
     NULL},
    {"--since", 0, OPTION_DURATION, &options.range.since_ns, "TIME",
     "leave out each run up to this time", NULL},
    {"--until", 0, OPTION_END, &options.range.until_ns, "TIME",
     "leave out each run from this time on", NULL},
    {"--calibration", 0, OPTION_TEXT, &calibration_path, "PATH", "as for `report`", NULL},
    {"--price", 0, OPTION_TEXT, &tariff_options.price, "PRICE", PRICE_HELP, NULL},
    {"--carbon", 0, OPTION_TEXT, &tariff_options.carbon, "GRAMS", CARBON_HELP, NULL},
    {"--pue", 0, OPTION_TEXT, &tariff_options.pue, "FACTOR", PUE_HELP, NULL},
    {0},
};

static void print_table(const struct diff *diff)
{
    diff_print_table(stdout, diff, max_rows);
}

static void print_csv(const struct diff *diff)
{
    struct table table = diff_table(diff);
    csv_print_table(stdout, &table);
    if (diff_is_per_instance(diff))
        left_out_print(stderr, diff);
    diff_cost_print(stderr, diff);
    diff_print_notes(stderr, diff);
}

static void print_json(const struct diff *diff)
{
    diff_print_json(stdout, diff);
}

static const struct {
    const char *name;
    void (*print)(const struct diff *diff);
} formats[] = {{"table", print_table}, {"csv", print_csv}, {"json", print_json}};

static bool split_sides(size_t count, struct error *error)
{
    if (before_count == UNDIVIDED && count > 2)
        return error_set(error, "put --vs between the runs before and the runs after");
    before_count = before_count == UNDIVIDED ? 1 : before_count;
    return (before_count > 0 && before_count < count) ||
           error_set(error, "--vs needs a recording on each side");
}

/* A run may be compared with itself, but must not count as a repeat of itself. */
static bool check_distinct(char **operands, size_t count, struct error *error)
{
    struct repeated_run repeated = repeated_run_find(operands, count);
    if (repeated.first && count == 2)
        tell("both recordings are of the same run, so this says nothing about a change");
    return !repeated.first || count == 2 ||
           error_set(error,
                     "%s and %s are the same run, which would narrow the margins; give it once",
                     repeated.first, repeated.second);
}

static void explain_no_instances(const char *folder, const struct profile *profile,
                                 const struct steady_profile *steady, struct error *error)
{
    double count = steady_instance_count(steady);
    const char *steps = steady_step_region(profile);
    if (skip != FIND_WARM_UP && steady->classes[INSTANCE_WARM_UP].count > 0)
        error_set(error, "--skip %zu leaves no instance of '%s' in %s; skip fewer", skip,
                  each_region, folder);
    else if (count > 0)
        error_set(error, "no instance of '%s' in %s is complete; `report --each` lists them",
                  each_region, folder);
    else if (time_range_is_set(options.range))
        error_set(error,
                  "no region called '%s' begins in that time range of %s; `report --by region` "
                  "lists them",
                  each_region, folder);
    else if (steps)
        error_set(error, "no region of %s is called '%s'; try '%s', or see `report --by region`",
                  folder, each_region, steps);
    else
        error_set(error, "no region of %s is called '%s'; `report --by region` lists them", folder,
                  each_region);
}

static void add_steady(struct runs *runs, struct recording *recording,
                       const struct analysis_options *analysis_options, struct error *error)
{
    struct profile *profile = *VEC_LAST(&runs->profiles);
    if (runs->profiles.count == 1)
        runs->region = each_region ? each_region : steady_step_region(profile);
    if (!runs->region)
        return;
    VEC_PUSH(&runs->steadies,
             steady_profile_build(recording, analysis_options, profile,
                                  (struct steady_request){runs->region, skip, each_region}));
    if (VEC_LAST(&runs->steadies)->classes[INSTANCE_STEADY].count > 0)
        return;
    if (each_region)
        explain_no_instances(recording->folder, profile, VEC_LAST(&runs->steadies), error);
    runs->region = NULL;
}

static void load(struct runs *runs, const char *folder, struct error *error)
{
    struct recording *recording = recording_open(folder, error);
    if (!recording)
        return;
    struct progress_line line;
    struct analysis_options with_progress = options;
    with_progress.progress = progress_line_start(&line, "fitting");
    if (range_is_inside(options.range, recording, error)) {
        struct profile *profile = profile_load(recording, &with_progress);
        VEC_PUSH(&runs->profiles, profile);
        VEC_PUSH(&runs->faults, run_faults_find(recording, profile, options.range));
        run_cost_apply(profile, &tariff);
        add_steady(runs, recording, &with_progress, error);
    }
    progress_line_end(&line);
    recording_close(recording);
}

static void runs_free(struct runs *runs)
{
    VEC_EACH (profile, &runs->profiles)
        profile_free(*profile);
    VEC_EACH (faults, &runs->faults)
        run_faults_free(faults);
    VEC_EACH (steady, &runs->steadies)
        steady_profile_free(steady);
    VEC_FREE(&runs->profiles);
    VEC_FREE(&runs->faults);
    VEC_FREE(&runs->steadies);
}

static bool is_regression(const struct change *energy)
{
    return change_is_real(energy) && energy->percent > fail_percent;
}

/* A pass says little if the margin is much wider than the user can expect from the options. */
static void tell_if_insensitive(const struct diff *diff, const struct change *energy)
{
    const double min_excess = 1.25;
    double margin_percent = 100 * energy->margin / energy->before;
    if (!(margin_percent > min_excess * fmax(fail_percent, diff->drift_percent) &&
          energy->percent + margin_percent > fail_percent))
        return;
    char *text = new_string("--fail-above passed, but these runs scatter too much to show a rise "
                            "of under %.1f%%; record for longer, or record more runs",
                            margin_percent);
    tell(text);
    free(text);
}

/* Without energy figures the gate fails, so that a broken sensor cannot hide a regression. */
static void apply_gate(const struct diff *diff, struct error *error)
{
    const struct change *energy = &diff->rows.items[0].energy;
    if (energy->verdict == VERDICT_UNKNOWN)
        error_set(
            error,
            "--fail-above needs the energy of every run, and one has none; see `ergtrace doctor`");
    run_faults_check_gate(diff, error);
    if (each_region && diagnostics_have(&diff->notes, DIAGNOSTIC_instances_launch_nothing))
        error_set(error, "--fail-above cannot judge '%s', which launched nothing", each_region);
    if (error_is_set(error))
        return;
    if (is_regression(energy))
        error_set(error, "energy rose by %.1f%%%s%s, which is above the %g%% allowed",
                  energy->percent, each_region ? " in the steady state of " : "",
                  each_region ? each_region : "", fail_percent);
    else if (each_region && is_regression(&diff->each->by_counts))
        error_set(
            error,
            "by the counts of launches and the waits, energy rose by %.1f%% in the steady state "
            "of %s, which is above the %g%% allowed; the readings gave %+.1f%%, but scatter too "
            "much to tell",
            diff->each->by_counts.percent, each_region, fail_percent, energy->percent);
    else if (energy->percent > fail_percent)
        tell("energy rose by more than --fail-above allows, but within the margin; longer or more "
             "runs would tell");
    else
        tell_if_insensitive(diff, energy);
    if (diff->each && is_regression(&diff->each->total.energy) != is_regression(energy))
        tell("--fail-above judged the totals; with --each it would judge the steady state, and "
             "decide otherwise");
}

static void compare(const struct runs *runs, int format, struct error *error)
{
    struct side before = {runs->profiles.items, before_count},
                after = {runs->profiles.items + before_count, runs->profiles.count - before_count};
    struct diff diff =
        each_region ? (struct diff){before, after}
                    : diff_compare(before, after,
                                   drift_percent > 0 ? drift_percent : DEFAULT_DRIFT_PERCENT);
    diff.faults = runs->faults.items;
    struct each_diff each = {runs->region, runs->steadies.items,
                             drift_percent > 0 ? drift_percent : DEFAULT_STEADY_DRIFT_PERCENT,
                             each_region};
    if (runs->region)
        each_compare(&diff, &each);
    run_faults_compare(&diff);
    diff_check_work(&diff, time_range_is_set(options.range));
    diff_check_comparability(&diff);
    formats[format].print(&diff);
    fflush(stdout);
    if (fail_percent > 0)
        apply_gate(&diff, error);
    diff_free(&diff);
    each_free(&each);
}

static bool check_skip(struct error *error)
{
    return each_region || skip == FIND_WARM_UP ||
           error_set(error, "--skip counts the instances of a region, so it needs --each");
}

static int run(char **operands)
{
    struct error error = {""};
    size_t count = 0;
    while (operands[count])
        count++;
    int format = CHOOSE("format", format_name, formats, COUNT_OF(formats), &error);
    if (format < 0 || !split_sides(count, &error) || !check_skip(&error) ||
        !range_is_ordered(options.range, &error) || !tariff_load(&tariff, tariff_options, &error))
        return fail_usage(&diff_command, &error);
    if (!calibration_option_load(&options, calibration_path, &error))
        return fail(&error);

    if (!check_distinct(operands, count, &error))
        return fail(&error);

    struct runs runs = {0};
    for (size_t i = 0; i < count && !error_is_set(&error); i++)
        load(&runs, operands[i], &error);
    if (!error_is_set(&error))
        compare(&runs, format, &error);
    runs_free(&runs);
    return error_is_set(&error) ? fail(&error) : 0;
}

const struct command diff_command = {
    .name = "diff",
    .summary = "Show what a change did to energy and time, and whether that is real.",
    .usage = "A.erg B.erg, or A1.erg A2.erg... --vs B1.erg B2.erg... [OPTION...]",
    .examples = "  ergtrace diff before.erg after.erg\n"
                "  ergtrace diff before.erg after.erg --each step --fail-above 2%\n"
                "  ergtrace diff main-*.erg --vs branch-*.erg --fail-above 5%\n",
    .details =
        "A change is real beyond its margin (+-), which is set so that unchanged code shows "
        "no change\n"
        "anywhere 19 times in 20. Alternate the two versions when you record them.\n"
        "--each leaves out the warm-up and rare long instances, and says which.\n"
        "--fail-above also fails if a run after died or lost a sensor, and those before did not.\n",
    .options = option_specs,
    .min_operands = 2,
    .max_operands = SIZE_MAX,
    .run = run,
};
