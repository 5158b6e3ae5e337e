#include "attribute/threads/sensor_feeds.h"

#include <math.h>

#include "attribute/threads/thread_limit.h"
#include "base/os/debug_log.h"

/* For each GPU: how far reading may run ahead of fitting. To keep both busy, that must be about one
 * of the estimator's windows. The bytes hold one at 50,000 launches a second. */
#define MAX_WAITING_BYTES (64 << 20)
#define MAX_WAITING_PERIODS 2048.0 /* of the GPU's sensor */

#define VEC_BYTES(vec) ((vec)->count * VEC_ITEM_SIZE(vec))

struct batch {
    struct task task; /* its queue is the sensor */
    struct sensor_input input;
    new_shape_vec shapes;
    VEC(struct origin) origins; /* those that are new */
    int64_t complete_until_ns;
    bool is_last; /* it solves the fit, instead of advancing it */

    struct ledger_journal journal;
    fitted_reading_vec fitted;
};

static void free_input(struct sensor_input *input)
{
    VEC_FREE(&input->samples);
    VEC_FREE(&input->launches);
    VEC_FREE(&input->changes);
}

static void add_input(struct sensor_fit *fit, const struct sensor_input *input)
{
    VEC_EACH (sample, &input->samples) {
        if (sample->is_fill)
            sensor_fit_add_fill(fit, sample->event.reading);
        else
            sensor_fit_add_sample(fit, &sample->event);
    }
    VEC_EACH (launch, &input->launches) {
        estimator_add_launch(fit->estimator, launch->shape, launch->ran.start_ns,
                             launch->ran.end_ns, launch->payer);
        gpu_clock_add_launch(&fit->clock, &launch->ran);
    }
    VEC_EACH (change, &input->changes)
        idle_attribution_change(change->of_untraced ? &fit->untraced : &fit->idle, change->kind,
                                change->event);
}

static void run_batch(void *context, struct task *task)
{
    struct sensor_feeds *feeds = context;
    struct batch *batch = (struct batch *)task;
    struct sensor_fit *fit = &feeds->fits[task->queue];
    if (!batch->is_last && analysis_is_overdue(feeds->analysis))
        feeds->gave_up = true;
    if (feeds->gave_up) {
        free_input(&batch->input);
        return;
    }
    VEC_EACH (origin, &batch->origins)
        VEC_PUSH(&feeds->feeds.items[task->queue].origins.all, *origin);
    sensor_fit_add_shapes(fit, &batch->shapes);
    add_input(fit, &batch->input);
    free_input(&batch->input);
    if (batch->is_last)
        sensor_fit_solve(fit);
    else
        estimator_advance(fit->estimator, gpu_clock_advance(&fit->clock, batch->complete_until_ns));
    batch->journal = ledger_take_journal(fit->ledger);
    batch->fitted = fit->fitted;
    fit->fitted = (fitted_reading_vec){0};
}

static void retire_batch(void *context, struct task *task)
{
    const struct sensor_feeds *feeds = context;
    struct batch *batch = (struct batch *)task;
    const struct analysis_options *options = feeds->analysis->options;
    ledger_apply_journal(feeds->analysis->ledger, &batch->journal);
    VEC_EACH (reading, &batch->fitted)
        options->on_fitted(options->context, feeds->fits[task->queue].name, reading->t_s,
                           reading->measured_w, reading->fitted_w);
    VEC_FREE(&batch->fitted);
    VEC_FREE(&batch->shapes);
    VEC_FREE(&batch->origins);
    free(batch);
}

void sensor_feeds_open(struct sensor_feeds *feeds, struct analysis *analysis,
                       const struct host_info *info, struct sensor_fit *fits,
                       const struct origin_tree *origins)
{
    *feeds = (struct sensor_feeds){analysis, origins, fits};
    size_t count = info->sensors.count, gpus = 0;
    VEC_EXTEND(&feeds->inputs, count);
    VEC_EXTEND(&feeds->feeds, count);
    for (uint32_t i = 0; i < count; i++) {
        if (!fits[i].estimator)
            continue;
        feeds->feeds.items[i].origins.wants_errors = origins->wants_errors;
        estimator_set_origins(fits[i].estimator, &feeds->feeds.items[i].origins);
        feeds->feeds.items[i].is_used_gpu =
            fits[i].sensor->domain == DOMAIN_DEVICE && host_info_uses(info, i);
        gpus += feeds->feeds.items[i].is_used_gpu;
    }
    /* The reading thread comes on top. If it also ran tasks, the workers would starve while it
     * fitted a window. With a single thread that fits, it is that thread. */
    size_t limit = thread_limit(), threads = CLAMP(gpus, 1, limit);
    DEBUG_LOG("fit", "%s: GPUs in use %zu, threads %zu", info->host->name, gpus, threads);
    feeds->pool = task_pool_create(&(struct task_pool_config){count, threads > 1 ? threads : 0,
                                                              gpus * MAX_WAITING_BYTES, run_batch,
                                                              retire_batch, feeds});
}

/* The pool limits only bytes. So that fewer launches need less memory, a batch counts as at least
 * the share of that limit that its time is of MAX_WAITING_PERIODS. */
static size_t bytes_for_time(struct sensor_feed *feed, const struct sensor_stats *sensor,
                             int64_t until_ns)
{
    until_ns = CLAMP(until_ns, sensor->covered.from_ns, sensor->covered.until_ns);
    double seconds = ns_to_s(until_ns - MAX(feed->sent_until_ns, sensor->covered.from_ns));
    feed->sent_until_ns = until_ns;
    double share = fmin(fmax(seconds / (MAX_WAITING_PERIODS * sensor->period_s), 0), 0.5);
    return feed->is_used_gpu ? (size_t)(share * MAX_WAITING_BYTES) : 0;
}

static void submit(struct sensor_feeds *feeds, size_t sensor, int64_t until_ns, bool is_last)
{
    struct sensor_fit *fit = &feeds->fits[sensor];
    struct sensor_input *input = &feeds->inputs.items[sensor];
    struct batch *batch = new_array(1, sizeof *batch);
    *batch = (struct batch){{sensor}, *input, fit->new_shapes, {0}, until_ns, is_last};
    struct sensor_feed *feed = &feeds->feeds.items[sensor];
    size_t bytes = sizeof *batch + VEC_BYTES(&input->samples) + VEC_BYTES(&input->launches) +
                   VEC_BYTES(&input->changes);
    size_t time_bytes = bytes_for_time(feed, fit->sensor, until_ns);
    batch->task.bytes = MAX(bytes, time_bytes);
    *input = (struct sensor_input){0};
    fit->new_shapes = (new_shape_vec){0};
    while (feed->sent_origins < feeds->origins->all.count)
        VEC_PUSH(&batch->origins, feeds->origins->all.items[feed->sent_origins++]);
    task_pool_submit(feeds->pool, &batch->task);
}

bool sensor_feeds_advance(struct sensor_feeds *feeds, int64_t complete_until_ns)
{
    for (size_t i = 0; i < feeds->feeds.count && !feeds->gave_up; i++)
        if (feeds->fits[i].estimator)
            submit(feeds, i, complete_until_ns, false);
    return !feeds->gave_up;
}

bool sensor_feeds_close(struct sensor_feeds *feeds, bool is_whole)
{
    if (!is_whole)
        feeds->gave_up = true;
    for (size_t i = 0; i < feeds->feeds.count && is_whole; i++)
        if (feeds->fits[i].estimator)
            submit(feeds, i, TIME_MAX_NS, true);
    task_pool_finish(feeds->pool);
    VEC_EACH (input, &feeds->inputs)
        free_input(input);
    VEC_EACH (feed, &feeds->feeds)
        VEC_FREE(&feed->origins.all);
    VEC_FREE(&feeds->inputs);
    VEC_FREE(&feeds->feeds);
    return !feeds->gave_up;
}
