#include "diff/each/count_model.h"

#include <math.h>

#include "diff/each/batch_means.h"
#include "report/steady/steady_rows.h"
#include "trace/events.h"

/* Of the change. Kernels differ in power by a factor of about three, so what the model cannot price
 * could otherwise outweigh the change. */
#define MAX_UNPRICED_SHARE (1.0 / 3)

/* The time and the energy of one run's launches, without waits and CPUs, by batch. */
struct busy {
    double seconds[STEADY_BATCHES], joules[STEADY_BATCHES];
};

/* Means per instance or unit of work. Index 0 is before, and 1 is after. */
struct kernel_means {
    double launches[2], seconds[2];
};

struct count_model {
    const struct diff *diff;
    struct busy *busy; /* by run */
    struct intern names;
    VEC(struct kernel_means) kernels;
    double busy_s[2], busy_j[2];
    double kernels_s; /* before; it exceeds the busy time if launches overlap */
    double unnamed_j; /* of work whose kernels the trace does not name, on both sides */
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

static void add_run(struct count_model *model, size_t index)
{
    const struct diff *diff = model->diff;
    const struct steady_profile *run = &diff->each->runs[index];
    bool side = index >= diff->before.count;
    double weight = 1 / each_amount(diff->each, run->classes[INSTANCE_STEADY]) /
                    (double)(side ? diff->after : diff->before).count;
    model->busy[index] = busy_of(run);
    model->busy_s[side] += weight * steady_sum(model->busy[index].seconds);
    model->busy_j[side] += weight * steady_sum(model->busy[index].joules);
    VEC_EACH (row, &run->rows) {
        if (row->is_region)
            continue;
        if (text_equal(row->name, UNTRACED_ROW) || text_starts_with(row->name, GROUP_PREFIX))
            model->unnamed_j += weight * steady_sum(row->joules);
        if (row->launches == 0)
            continue;
        uint32_t id = intern_string(&model->names, row->name);
        VEC_EXTEND(&model->kernels, (size_t)id + 1);
        model->kernels.items[id].launches[side] += weight * row->launches;
        model->kernels.items[id].seconds[side] += weight * steady_sum(row->seconds);
        model->kernels_s += side ? 0 : weight * steady_sum(row->seconds);
    }
}

/* What so many launches of the kernel took before; 0 for a new kernel. */
static double expected_s(const struct kernel_means *kernel, double launches)
{
    return kernel->launches[0] > 0 ? launches * kernel->seconds[0] / kernel->launches[0] : 0;
}

static struct figure run_figure(const struct count_model *model, size_t index)
{
    const struct each_diff *each = model->diff->each;
    const struct steady_profile *run = &each->runs[index];
    const struct busy *busy = &model->busy[index];
    double launches_j = 0, joules[STEADY_BATCHES];
    VEC_EACH (row, &run->rows)
        if (!row->is_region && row->launches > 0)
            launches_j +=
                model->busy_j[0] / model->kernels_s *
                expected_s(&model->kernels.items[intern_find_string(&model->names, row->name)],
                           row->launches);
    const struct steady_row *total = &run->rows.items[0];
    for (size_t i = 0; i < STEADY_BATCHES; i++)
        joules[i] = total->joules[i] - busy->joules[i] +
                    launches_j * busy->seconds[i] / steady_sum(busy->seconds);
    return batches_mean(each, run, joules, batches_host_error_j(total));
}

/* The model knows only the mean power of the launches. So it cannot price a change in their mix, in
 * their durations or in their overlap. */
static double unpriced_j(const struct count_model *model)
{
    double growth = 0, mix = 0, durations = 0;
    VEC_EACH (kernel, &model->kernels)
        growth += expected_s(kernel, kernel->launches[1]) / model->kernels_s;
    VEC_EACH (kernel, &model->kernels) {
        double seconds = expected_s(kernel, kernel->launches[1]);
        mix += fabs(seconds - growth * kernel->seconds[0]) / model->kernels_s;
        durations += fabs(kernel->seconds[1] - seconds) / model->kernels_s;
    }
    double overlap = fabs(model->busy_s[1] / model->busy_s[0] - growth);
    return (mix + fmax(durations, overlap)) * model->busy_j[0] + model->unnamed_j;
}

struct change count_model_change(const struct diff *diff)
{
    const struct each_diff *each = diff->each;
    const struct change *measured = &each->total.energy, unknown = {NAN, NAN, NAN, NAN};
    if (!each->replaces_rows || measured->verdict != VERDICT_SAME)
        return unknown;
    struct count_model model = {diff, new_array(diff_run_count(diff), sizeof *model.busy)};
    for (size_t run = 0; run < diff_run_count(diff); run++)
        add_run(&model, run);
    struct quantity quantity = {each->drift_percent};
    for (size_t run = 0; run < diff_run_count(diff); run++)
        quantity_add(&quantity, run >= diff->before.count, run_figure(&model, run));
    double error_j = unpriced_j(&model);
    struct change change =
        quantity_change(&quantity, (struct change_test){INTERVAL_ALPHA, error_j});
    free(model.busy);
    intern_free(&model.names);
    VEC_FREE(&model.kernels);

    double model_j = change.after - change.before, measured_j = measured->after - measured->before;
    bool is_priced = error_j < MAX_UNPRICED_SHARE * fabs(model_j);
    bool agrees = model_j * measured_j > 0 && fabs(model_j - measured_j) < measured->margin;
    return change_is_real(&change) && is_priced && agrees ? change : unknown;
}
