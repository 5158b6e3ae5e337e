#include "diff/each/count_model.h"

#include <math.h>

#include "diff/each/batch_means.h"
#include "report/steady/steady_rows.h"
#include "trace/events.h"

/* Of the change. Kernels differ in power by a factor of about three, so what the model cannot price
 * could otherwise outweigh the change. */
#define MAX_UNPRICED_SHARE (1.0 / 3)

#define MAX_WORK_CHANGE_PERCENT 1.0 /* kernels draw another power for another size of batch */

/* Means per instance or unit of work. Index 0 is before, and 1 is after. */
struct kernel_means {
    double launches[2], seconds[2];
    const char *grid;
    bool is_resized;
};

/* Likewise. */
struct count_model {
    const struct diff *diff;
    struct intern names;
    VEC(struct kernel_means) kernels;
    double busy_s[2], busy_j[2], waiting_s[2], waiting_j[2], cpu_j[2];
    double kernels_s; /* before; it exceeds the busy time if launches overlap */
    double unnamed_j; /* of work whose kernels the trace does not name, on both sides */
};

static void add_kernel(struct count_model *model, const struct steady_row *row, bool side,
                       double weight)
{
    uint32_t id = intern_string(&model->names, row->name);
    const char *grid = row->grid ? row->grid : "";
    if (id == model->kernels.count)
        VEC_PUSH(&model->kernels, (struct kernel_means){.grid = grid});
    struct kernel_means *kernel = &model->kernels.items[id];
    kernel->is_resized |= !text_equal(kernel->grid, grid);
    kernel->launches[side] += weight * row->launches;
    kernel->seconds[side] += weight * steady_sum(row->seconds);
    model->kernels_s += side ? 0 : weight * steady_sum(row->seconds);
}

static void add_run(struct count_model *model, size_t index)
{
    const struct diff *diff = model->diff;
    const struct steady_profile *run = &diff->each->runs[index];
    bool side = index >= diff->before.count;
    double weight = 1 / each_amount(diff->each, run->classes[INSTANCE_STEADY]) /
                    (double)(side ? diff->after : diff->before).count;
    const struct steady_row *total = &run->rows.items[0];
    model->busy_s[side] += weight * (steady_sum(total->seconds) - total->waiting_s);
    model->busy_j[side] += weight * (steady_sum(total->joules) - total->waiting_j - total->cpu_j);
    model->waiting_s[side] += weight * total->waiting_s;
    model->waiting_j[side] += weight * total->waiting_j;
    model->cpu_j[side] += weight * total->cpu_j;
    VEC_EACH (row, &run->rows) {
        if (row->is_region)
            continue;
        if (text_equal(row->name, UNTRACED_ROW) || text_starts_with(row->name, GROUP_PREFIX))
            model->unnamed_j += weight * steady_sum(row->joules);
        if (row->launches > 0)
            add_kernel(model, row, side, weight);
    }
}

/* What so many launches of the kernel took before; 0 for a new kernel. */
static double expected_s(const struct kernel_means *kernel, double launches)
{
    return kernel->launches[0] > 0 ? launches * kernel->seconds[0] / kernel->launches[0] : 0;
}

/* Its launches at their former durations, and both sides at the same powers. */
static struct figure run_figure(const struct count_model *model, const struct steady_profile *run)
{
    const struct steady_row *total = &run->rows.items[0];
    double kernels_s = 0, waiting_s[STEADY_BATCHES] = {0}, joules[STEADY_BATCHES];
    VEC_EACH (row, &run->rows) {
        uint32_t id = row->is_region ? INTERN_ABSENT : intern_find_string(&model->names, row->name);
        if (id < model->kernels.count)
            kernels_s += expected_s(&model->kernels.items[id], row->launches);
        else if (!row->is_region && text_equal(row->name, WAITING_ROW))
            memcpy(waiting_s, row->seconds, sizeof waiting_s);
    }
    double busy_scale = kernels_s * model->busy_s[0] / model->kernels_s /
                        (steady_sum(total->seconds) - total->waiting_s);
    double cpu_w = model->cpu_j[0] / (model->busy_s[0] + model->waiting_s[0]);
    double busy_w = model->busy_j[0] / model->busy_s[0];
    /* The side that waits longer shows idle power better. */
    bool side = model->waiting_s[1] > model->waiting_s[0];
    double idle_w =
        model->waiting_s[side] > 0 ? model->waiting_j[side] / model->waiting_s[side] : 0;
    for (size_t i = 0; i < STEADY_BATCHES; i++)
        joules[i] = (total->seconds[i] - waiting_s[i]) * busy_scale * (busy_w + cpu_w) +
                    waiting_s[i] * (idle_w + cpu_w);
    return batches_mean(model->diff->each, run, joules, batches_host_error_j(total));
}

/* The model knows only the mean power of the launches. So it cannot price a change in their mix,
 * sizes, durations or overlap. */
static double unpriced_j(const struct count_model *model)
{
    double growth = 0, mix = 0, durations = 0;
    VEC_EACH (kernel, &model->kernels)
        growth += expected_s(kernel, kernel->launches[1]) / model->kernels_s;
    VEC_EACH (kernel, &model->kernels) {
        double seconds = expected_s(kernel, kernel->launches[1]);
        mix += fabs(seconds - growth * kernel->seconds[0]) / model->kernels_s;
        durations +=
            (kernel->is_resized ? kernel->seconds[1] : fabs(kernel->seconds[1] - seconds)) /
            model->kernels_s;
    }
    double overlap = fabs(model->busy_s[1] / model->busy_s[0] - growth);
    return (mix + fmax(durations, overlap)) * model->busy_j[0] + model->unnamed_j;
}

struct change count_model_change(const struct diff *diff)
{
    const struct each_diff *each = diff->each;
    const struct change *measured = &each->total.energy, unknown = {NAN, NAN, NAN, NAN};
    if (!each->replaces_rows || measured->verdict != VERDICT_SAME ||
        fabs(each->work.percent) > MAX_WORK_CHANGE_PERCENT)
        return unknown;
    /* The rows do not tell GPUs apart, whose powers may differ. */
    for (size_t run = 0; run < diff_run_count(diff); run++)
        if (each->runs[run].gpus > 1)
            return unknown;
    struct count_model model = {diff};
    for (size_t run = 0; run < diff_run_count(diff); run++)
        add_run(&model, run);
    struct quantity quantity = {each->drift_percent};
    for (size_t run = 0; run < diff_run_count(diff); run++)
        quantity_add(&quantity, run >= diff->before.count, run_figure(&model, &each->runs[run]));
    double error_j = unpriced_j(&model);
    struct change change =
        quantity_change(&quantity, (struct change_test){INTERVAL_ALPHA, error_j});
    intern_free(&model.names);
    VEC_FREE(&model.kernels);

    double model_j = change.after - change.before, measured_j = measured->after - measured->before;
    bool is_priced = error_j < MAX_UNPRICED_SHARE * fabs(model_j);
    bool agrees = model_j * measured_j > 0 && fabs(model_j - measured_j) < measured->margin;
    return change_is_real(&change) && is_priced && agrees ? change : unknown;
}
