/* Runs the product's model of other clocks, for clock_accuracy.py and the tests.
 *
 *   clock_model band X.erg FROM UNTIL MHZ         regions at MHZ as JSON, with a band left out
 *   clock_model sweep LIMIT_W IDLE_W              see fit_sweep() */
#include <math.h>

#include "report/at_clock/at_clock.h"
#include "report/at_clock/prediction.h"
#include "report/profile_build.h"
#include "report/render.h"

struct sweep_point {
    double mhz, seconds, joules, is_fitted;
};

static bool read_point(struct sweep_point *point)
{
    char line[256], *next = line;
    if (!fgets(line, sizeof line, stdin))
        return false;
    double *members[] = {&point->mhz, &point->seconds, &point->joules, &point->is_fitted};
    for (size_t i = 0; i < COUNT_OF(members); i++)
        *members[i] = strtod(next, &next);
    return true;
}

/* Reads lines of "MHZ SECONDS JOULES FITTED" for one workload, which stands for one kernel. Fits
 * those with FITTED = 1, and prints the model's seconds and joules for every line. */
static int fit_sweep(double limit_w, double idle_w)
{
    VEC(struct sweep_point) points = {0};
    struct sweep_point read, top = {0};
    while (read_point(&read)) {
        VEC_PUSH(&points, read);
        top = read.mhz > top.mhz ? read : top;
    }
    duration_curve curve = {0};
    struct power_sums *sums = new_array(1, sizeof *sums);
    double nominal_w = top.joules / top.seconds;
    VEC_EACH (point, &points) {
        double columns[POWER_COLUMNS] = {0}, fraction;
        size_t knot = power_knot(log(point->mhz / top.mhz), &fraction);
        columns[knot] = (1 - fraction) * nominal_w;
        columns[knot + 1] = fraction * nominal_w;
        /* Each point is a mean over many iterations, and counts as two runs. */
        for (int64_t run = 0; point->is_fitted > 0 && run < 2; run++) {
            time_response_add(&curve, point->mhz, point->seconds, run * NS_PER_S);
            power_sums_add(sums, columns, point->joules / point->seconds, 1);
        }
    }
    struct time_response time = time_response_fit(&curve, top.mhz, true);
    struct group_prior priors[GROUP_COUNT] = {{.idle_share = idle_w / nominal_w}};
    group_prior_add_time(priors, &time, 1);
    struct power_response *power = new_array(1, sizeof *power);
    power_response_fit(power, sums, priors, limit_w);

    /* As in a report, the curves are scaled to the sums of what was measured. */
    double top_s = 0, joules = 0, unit_j = 0, fitted = 0, factors[VARIANT_COUNT];
    VEC_EACH (point, &points) {
        double level = log(point->mhz / top.mhz);
        time_response_at(&time, level, factors);
        fitted += point->is_fitted;
        top_s += point->is_fitted * point->seconds / factors[VARIANT_LIKELY];
        joules += point->is_fitted * point->joules;
        unit_j += point->is_fitted * point->seconds * power_response_at(power, 0, level, 0);
    }
    VEC_EACH (point, &points) {
        double level = log(point->mhz / top.mhz);
        time_response_at(&time, level, factors);
        double seconds = top_s / fitted * factors[VARIANT_LIKELY];
        printf("%g %g\n", seconds,
               seconds * joules / unit_j * power_response_at(power, 0, level, 0));
    }
    VEC_FREE(&points);
    VEC_FREE(&curve);
    free(sums);
    free(power);
    return 0;
}

static void print_band(struct recording *recording, struct profile *profile, char **words,
                       struct error *error)
{
    struct analysis_options options = {.left_out_from_mhz = strtod(words[0], NULL),
                                       .left_out_until_mhz = strtod(words[1], NULL)};
    regions_at_clock_view.prepare(
        profile, &(struct view_request){recording, .options = &options, .error = error,
                                        .at_clock_mhz = strtod(words[2], NULL)});
    if (!error_is_set(error))
        render_json(stdout, &regions_at_clock_view, profile, (struct render_options){0});
}

int main(int count, char **words)
{
    if (count == 4 && text_equal(words[1], "sweep"))
        return fit_sweep(strtod(words[2], NULL), strtod(words[3], NULL));
    struct error error = {""};
    if (count != 6 || !text_equal(words[1], "band"))
        error_set(&error, "see the top of benchmarks/clock_model.c for the arguments");
    struct recording *recording = error_is_set(&error) ? NULL : recording_open(words[2], &error);
    if (recording) {
        struct profile *profile = profile_load(recording, &(struct analysis_options){0});
        print_band(recording, profile, words + 3, &error);
        profile_free(profile);
        recording_close(recording);
    }
    if (error_is_set(&error))
        fprintf(stderr, "%s\n", error.message);
    return error_is_set(&error);
}
