#include "diff/each/each.h"

#include <math.h>

#include "base/units.h"
#include "diff/each/batch_means.h"
#include "diff/each/count_model.h"
#include "diff/row_matrix.h"
#include "power/sensor_role.h"

#define MIN_ROW_SHARE 0.001    /* of the total, for the change of a row to count */
#define MIN_BETWEEN_SHARE 0.02 /* of an instance's time, for a longer pause to get a note */
#define MIN_BETWEEN_RATIO 1.25
#define MIN_WARM_UP_GROWTH 0.25 /* as a share of the instances, for a note */
#define MAX_PACE_RATIO 3.0      /* by which the waits of two runs of one version may differ */

static struct cell cell_of(const struct each_diff *each, const struct steady_profile *run,
                           const struct steady_row *row)
{
    double error_j = hypot(row->error_j, batches_host_error_j(row));
    return (struct cell){row->launches / each_amount(each, run->classes[INSTANCE_STEADY]),
                         batches_mean(each, run, row->joules, error_j),
                         batches_mean(each, run, row->seconds, HOST_PACE_ERROR * row->waiting_s),
                         .split = row->split};
}

static void add_run(struct row_matrix *matrix, const struct each_diff *each, size_t index)
{
    const struct steady_profile *run = &each->runs[index];
    struct cell total = cell_of(each, run, &run->rows.items[0]);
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
            places[i] = row_matrix_add(matrix, index, key, cell_of(each, run, row));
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

static double waiting_of(const struct each_diff *each, const struct steady_profile *run)
{
    return batches_paced_j(&run->rows.items[0]) / each_amount(each, run->classes[INSTANCE_STEADY]);
}

/* Their excess is spread over the whole run, so that the length of the warm-up does not matter. */
static double with_outliers_of(const struct each_diff *each, const struct steady_profile *run)
{
    const struct instance_sums *classes = run->classes;
    double usual_j = classes[INSTANCE_STEADY].joules / each_amount(each, classes[INSTANCE_STEADY]);
    double excess_j = 0, amount = 0;
    for (enum instance_class i = 0; i < INSTANCE_CLASS_COUNT; i++) {
        amount += each_amount(each, classes[i]);
        if (i == INSTANCE_LONG || i == INSTANCE_SHORT)
            excess_j += classes[i].joules - usual_j * each_amount(each, classes[i]);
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
        if (batches_count(run) < MIN_BATCHES)
            DIAGNOSE(&diff->notes, instances_few, MIN_BATCHES, each->region);
    }
}

/* On a shared machine, the host's pace now and then differs by far more than HOST_PACE_ERROR. */
static void check_host_pace(struct diff *diff)
{
    const struct each_diff *each = diff->each;
    const struct change *energy =
        change_is_real(&each->by_counts) ? &each->by_counts : &each->total.energy;
    struct change waiting = means_of(diff, waiting_of);
    double change_j = energy->after - energy->before, waiting_j = waiting.after - waiting.before;
    if (!diff_has_repeats(diff) && change_is_real(energy) && waiting_j * change_j > 0 &&
        fabs(change_j) - fabs(waiting_j) < energy->margin && fabs(waiting_j) > fabs(change_j) / 3 &&
        fabs(log(waiting.after / waiting.before)) < log(MAX_PACE_RATIO))
        DIAGNOSE(&diff->notes, host_paced, each->region);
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
    each->by_counts = count_model_change(diff);
    check_runs(diff);
    check_host_pace(diff);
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
