#include "diff/each/equal_power.h"

#include <math.h>

#include "diff/each/batch_means.h"
#include "report/steady/steady_rows.h"
#include "trace/events.h"

#define MAX_WORK_CHANGE_PERCENT 1.0 /* kernels draw another power for another size of batch */

/* The time and the energy of launches, without waits and CPUs, by batch. */
struct busy {
    double seconds[STEADY_BATCHES], joules[STEADY_BATCHES];
};

static struct busy busy_of(const struct steady_profile *run)
{
    struct busy busy;
    memcpy(busy.seconds, run->rows.items[0].seconds, sizeof busy.seconds);
    memcpy(busy.joules, run->rows.items[0].joules, sizeof busy.joules);
    VEC_EACH (row, &run->rows) {
        bool waits = !row->is_region && text_equal(row->name, WAITING_ROW);
        if (!waits && (row->is_region || !text_equal(row->name, HOST_ROW)))
            continue;
        for (size_t i = 0; i < STEADY_BATCHES; i++) {
            busy.seconds[i] -= waits ? row->seconds[i] : 0;
            busy.joules[i] -= row->joules[i];
        }
    }
    return busy;
}

/* The share of the busy time that may draw any other power: the total variation distance between
 * the two sides' mixes of kernels, plus the work whose kernels the trace does not name. */
static double unmatched_share(const struct diff *diff, const struct busy *busy)
{
    struct intern names = {0};
    VEC(double) differences = {0};
    double named[2] = {0, 0};
    for (size_t run = 0; run < diff_run_count(diff); run++) {
        bool is_after = run >= diff->before.count;
        double runs = (double)(is_after ? diff->after : diff->before).count;
        VEC_EACH (row, &diff->each->runs[run].rows) {
            if (row->is_region || row->launches == 0 || text_starts_with(row->name, GROUP_PREFIX))
                continue;
            double share = steady_sum(row->seconds) / steady_sum(busy[run].seconds) / runs;
            uint32_t id = intern_string(&names, row->name);
            VEC_EXTEND(&differences, (size_t)id + 1);
            differences.items[id] += is_after ? share : -share;
            named[is_after] += share;
        }
    }
    double share = fmax(1 - fmin(named[0], named[1]), 0);
    VEC_EACH (difference, &differences)
        share += fabs(*difference) / 2;
    VEC_FREE(&differences);
    intern_free(&names);
    return share;
}

static struct change model_change(const struct diff *diff, const struct busy *busy)
{
    const struct each_diff *each = diff->each;
    double before_j = 0, before_s = 0;
    for (size_t run = 0; run < diff->before.count; run++) {
        before_j += steady_sum(busy[run].joules);
        before_s += steady_sum(busy[run].seconds);
    }
    struct quantity quantity = {each->drift_percent};
    for (size_t run = 0; run < diff_run_count(diff); run++) {
        const struct steady_row *total = &each->runs[run].rows.items[0];
        double joules[STEADY_BATCHES];
        for (size_t i = 0; i < STEADY_BATCHES; i++)
            joules[i] =
                total->joules[i] - busy[run].joules[i] + busy[run].seconds[i] * before_j / before_s;
        quantity_add(&quantity, run >= diff->before.count,
                     batches_mean(each, &each->runs[run], joules, batches_host_error_j(total)));
    }
    double larger_j = fmax(quantity.values[0].mean, quantity.values[1].mean);
    return quantity_change(
        &quantity, (struct change_test){INTERVAL_ALPHA, unmatched_share(diff, busy) * larger_j});
}

struct change equal_power_change(const struct diff *diff)
{
    const struct each_diff *each = diff->each;
    const struct change *measured = &each->total.energy, unknown = {NAN, NAN, NAN, NAN};
    if (!each->replaces_rows || measured->verdict != VERDICT_SAME ||
        fabs(each->work.percent) > MAX_WORK_CHANGE_PERCENT)
        return unknown;
    struct busy *busy = new_array(diff_run_count(diff), sizeof *busy);
    for (size_t run = 0; run < diff_run_count(diff); run++)
        busy[run] = busy_of(&each->runs[run]);
    struct change model = model_change(diff, busy);
    free(busy);
    double model_j = model.after - model.before, measured_j = measured->after - measured->before;
    bool agrees = model_j * measured_j > 0 && fabs(model_j - measured_j) < measured->margin;
    return change_is_real(&model) && agrees ? model : unknown;
}
