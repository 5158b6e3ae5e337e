#include "diff/each/each.h"

#include <math.h>

#include "base/units.h"
#include "diff/row_matrix.h"
#include "power/sensor_role.h"

/* Relative errors of one run, at 95%, that the scatter inside it does not show. */
#define HOST_PACE_ERROR 0.14  /* of the time that a GPU waits for the host */
#define WHOLE_RUN_ERROR 0.027 /* the allowance for whole runs, for CPUs and for few instances */

#define MIN_BATCHES 5          /* to measure the scatter */
#define MIN_ROW_SHARE 0.001    /* of the total, for the change of a row to count */
#define MIN_BETWEEN_SHARE 0.02 /* of an instance's time, for a longer pause to get a note */
#define MIN_BETWEEN_RATIO 1.25
#define MIN_WARM_UP_GROWTH 0.25 /* as a share of the instances, for a note */
#define HOST_PACED_SHARE 0.25   /* of an instance's time, spent waiting */

/* What the figures are divided by. */
static double amount_of(const struct each_diff *each, struct instance_sums sums)
{
    return each->unit ? sums.work : sums.count;
}

static size_t count_batches(const struct steady_profile *run)
{
    size_t count = 0;
    for (size_t i = 0; i < STEADY_BATCHES; i++)
        count += run->batches[i].count > 0;
    return count;
}

/* Turns the root of the batches' squared residuals into the half interval of their sum. A
 * difference rests on the batches of at least two runs, which gives t its degrees of freedom. */
static double scatter_factor(const struct steady_profile *run)
{
    size_t count = count_batches(run);
    if (count < 2)
        return 0;
    return sqrt((double)count / (double)(count - 1)) *
           critical_value(INTERVAL_ALPHA, 2 * (MAX(count, MIN_BATCHES) - 1));
}

/* The method of batch means, for a ratio. `error` is what that cannot see. */
static struct figure figure_of(const struct each_diff *each, const struct steady_profile *run,
                               const double *batches, double factor, double error)
{
    double amount = amount_of(each, run->classes[INSTANCE_STEADY]);
    double mean = steady_sum(batches) / amount, squares = 0;
    for (size_t i = 0; i < STEADY_BATCHES; i++)
        squares += pow(batches[i] - mean * amount_of(each, run->batches[i]), 2);
    double half_interval = hypot(factor * sqrt(squares), error) / amount;
    return (struct figure){
        mean, hypot(half_interval, count_batches(run) < MIN_BATCHES ? WHOLE_RUN_ERROR * mean : 0)};
}

static struct cell cell_of(const struct each_diff *each, const struct steady_profile *run,
                           const struct steady_row *row, double factor)
{
    /* The CPUs spend while the GPU waits, too. */
    double waiting_share = fmax(row->waiting_s / steady_sum(row->seconds), 0);
    double paced_j = row->waiting_j + waiting_share * row->cpu_j;
    double error_j =
        hypot(row->error_j, hypot(HOST_PACE_ERROR * paced_j, WHOLE_RUN_ERROR * row->cpu_j));
    return (struct cell){
        row->launches / amount_of(each, run->classes[INSTANCE_STEADY]),
        figure_of(each, run, row->joules, factor, error_j),
        figure_of(each, run, row->seconds, factor, HOST_PACE_ERROR * row->waiting_s),
        .split = row->split};
}

static void add_run(struct row_matrix *matrix, const struct each_diff *each, size_t index)
{
    const struct steady_profile *run = &each->runs[index];
    double factor = scatter_factor(run);
    struct cell total = cell_of(each, run, &run->rows.items[0], factor);
    total.calls = run->classes[INSTANCE_STEADY].count;
    row_matrix_add(matrix, index, (struct row_key){TOTAL_ROW, DIFF_TOTAL}, total);
    uint32_t *places = new_array(run->rows.count, sizeof *places);
    for (size_t i = 0; each->replaces_rows && i < run->rows.count; i++) {
        const struct steady_row *row = &run->rows.items[i];
        struct row_key key = row->is_region
                                 ? (struct row_key){row->name, DIFF_REGION, places[row->parent]}
                                 : (struct row_key){row->name, DIFF_KERNEL};
        /* Some regions occur only in the instances that were left out. */
        if (!i || row->launches > 0 || steady_sum(row->joules) > 0 || steady_sum(row->seconds) > 0)
            places[i] = row_matrix_add(matrix, index, key, cell_of(each, run, row, factor));
    }
    matrix->total_region = places[0];
    free(places);
}

static const char *common_unit(struct diff *diff, const struct each_diff *each)
{
    const char *unit = NULL;
    VEC(const char *) units = {0};
    for (size_t i = 0; i < diff_run_count(diff); i++) {
        const struct steady_profile *run = &each->runs[i];
        VEC_PUSH(&units, run->classes[INSTANCE_STEADY].work > 0 ? run->unit : NULL);
        unit = unit ? unit : *VEC_LAST(&units);
    }
    bool is_common = true;
    VEC_EACH (own, &units)
        is_common &= !unit || (*own && text_equal(*own, unit));
    VEC_FREE(&units);
    if (!is_common)
        DIAGNOSE(&diff->notes, work_units_differ, each->region);
    return is_common ? unit : NULL;
}

static double work_of(const struct each_diff *each, const struct steady_profile *run)
{
    const struct instance_sums *steady = &run->classes[INSTANCE_STEADY];
    return each->unit ? steady->work / steady->count : NAN;
}

static double between_of(const struct each_diff *each, const struct steady_profile *run)
{
    (void)each;
    return run->between_s;
}

static double warm_up_share_of(const struct each_diff *each, const struct steady_profile *run)
{
    (void)each;
    return run->classes[INSTANCE_WARM_UP].count / steady_instance_count(run);
}

static double waiting_share_of(const struct each_diff *each, const struct steady_profile *run)
{
    (void)each;
    return run->rows.items[0].waiting_s / steady_sum(run->rows.items[0].seconds);
}

/* Their excess is spread over the whole run, so that the length of the warm-up does not matter. */
static double with_outliers_of(const struct each_diff *each, const struct steady_profile *run)
{
    const struct instance_sums *classes = run->classes;
    double usual_j = classes[INSTANCE_STEADY].joules / amount_of(each, classes[INSTANCE_STEADY]);
    double excess_j = 0, amount = 0;
    for (enum instance_class i = 0; i < INSTANCE_CLASS_COUNT; i++) {
        amount += amount_of(each, classes[i]);
        if (i == INSTANCE_LONG || i == INSTANCE_SHORT)
            excess_j += classes[i].joules - usual_j * amount_of(each, classes[i]);
    }
    return usual_j + excess_j / amount;
}

static struct change means_of(const struct diff *diff,
                              double (*of)(const struct each_diff *, const struct steady_profile *))
{
    struct running_stats sides[2] = {{0}};
    for (size_t i = 0; i < diff_run_count(diff); i++)
        running_stats_add(&sides[i >= diff->before.count], of(diff->each, &diff->each->runs[i]));
    double before = sides[0].mean, after = sides[1].mean;
    return (struct change){before, after, NAN, before > 0 ? 100 * (after / before - 1) : NAN};
}

static void check_runs(struct diff *diff)
{
    const struct each_diff *each = diff->each;
    for (size_t i = 0; i < diff_run_count(diff); i++) {
        const struct steady_profile *run = &each->runs[i];
        if (run->launched_nothing)
            DIAGNOSE(&diff->notes, instances_launch_nothing, each->region);
        if (run->drifts)
            DIAGNOSE(&diff->notes, instances_drift, diff->faults[i].name, each->region);
        if (count_batches(run) < MIN_BATCHES)
            DIAGNOSE(&diff->notes, instances_few, MIN_BATCHES, each->region);
    }
    /* On a shared machine, one run's host can be a third faster than the next one's. */
    struct change waiting = means_of(diff, waiting_share_of);
    double share = fmin(waiting.before, waiting.after);
    if (!diff_has_repeats(diff) && share > HOST_PACED_SHARE && change_is_real(&each->total.energy))
        DIAGNOSE(&diff->notes, host_paced, 100 * share, each->region);
}

/* What the steady figure leaves out could hide a regression. */
static void check_left_out(struct diff *diff)
{
    const struct each_diff *each = diff->each;
    const struct change *energy = &each->total.energy, *between = &each->between_s;
    if (fabs(each->with_outliers.percent - energy->percent) > 100 * energy->margin / energy->before)
        DIAGNOSE(&diff->notes, outliers_matter, each->region, each->with_outliers.percent,
                 energy->percent);
    struct change warm_up = means_of(diff, warm_up_share_of);
    if (warm_up.after > warm_up.before + MIN_WARM_UP_GROWTH)
        DIAGNOSE(&diff->notes, warm_up_grew, each->region, 100 * warm_up.before,
                 100 * warm_up.after);
    double instance_s = each->total.time.before * (each->unit ? each->work.before : 1);
    if (between->after > MIN_BETWEEN_RATIO * between->before + MIN_BETWEEN_SHARE * instance_s)
        DIAGNOSE(&diff->notes, pause_grew, each->region, format_seconds(between->before).text,
                 format_seconds(between->after).text);
}

void each_compare(struct diff *diff, struct each_diff *each)
{
    diff->each = each;
    each->unit = common_unit(diff, each);
    struct row_matrix matrix = {diff->before.count, diff_run_count(diff), each->drift_percent,
                                INTERVAL_ALPHA, .min_share = MIN_ROW_SHARE};
    for (size_t run = 0; run < matrix.run_count; run++)
        add_run(&matrix, each, run);
    diff_row_vec rows = row_matrix_compare(&matrix, &diff->notes);
    each->total = rows.items[0];
    each->work = means_of(diff, work_of);
    each->between_s = means_of(diff, between_of);
    each->with_outliers = means_of(diff, with_outliers_of);
    check_runs(diff);
    check_left_out(diff);
    if (each->replaces_rows) {
        diff->rows = rows;
        diff->drift_percent = each->drift_percent;
        return;
    }
    VEC_FREE(&rows);
    each->row_name = new_string("[each %s]", each->region);
    VEC_PUSH(&diff->rows, each->total);
    VEC_LAST(&diff->rows)->tally.name = each->row_name;
    VEC_LAST(&diff->rows)->kind = DIFF_EACH;
}

void each_free(struct each_diff *each)
{
    free(each->row_name);
}
