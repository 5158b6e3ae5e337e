#include "attribute/at_clock/gpu_model.h"

#include <math.h>

#define MAX_CLASSES 8192        /* bounds the memory; further ones are told apart by site alone */
#define USUAL_IDLE_SHARE 0.17   /* of the power limit, as on an H100 */
#define MIN_WAITS 20            /* to learn from */
#define MIN_MARKED_RUN_S 1e-3   /* after a briefer run, a marker would distort the wait */
#define MAX_ABSORPTION_SD 0.2   /* with more, the waits show nothing */
#define MAX_VANISHED_SHARE 0.01 /* of the gaps before a class */
#define ABSORPTION_MARGIN 0.05  /* beyond the statistical one */

void gpu_model_open(struct gpu_model *model, struct sensor_lag lag)
{
    model->idle_w =
        model->inputs->idle_w > 0 ? model->inputs->idle_w : USUAL_IDLE_SHARE * model->limit_w;
    model->filter = power_filter_create(model->history, lag, model->limit_w);
    VEC_EXTEND(&model->exposures, model->inputs->kernels.count);
}

uint32_t gpu_model_class_of(struct gpu_model *model, const struct walked_launch *launch)
{
    VEC_EXTEND(&model->recent, (size_t)launch->site_id + 1);
    struct class_cache *recent = &model->recent.items[launch->site_id];
    uint32_t key[] = {launch->site_id, launch->previous_site_id + 1};
    if (recent->previous_site_id == key[1])
        return recent->class_id;
    recent->previous_site_id = key[1];
    if (model->classes.count >= MAX_CLASSES &&
        intern_find(&model->class_keys, key, sizeof key) == INTERN_ABSENT)
        key[1] = 0;
    recent->class_id = intern_bytes(&model->class_keys, key, sizeof key);
    if (recent->class_id == model->classes.count)
        VEC_PUSH(&model->classes,
                 (struct launch_class){launch->site_id, launch->kernel,
                                       !launch->is_host_copy && launch->work != WORK_WAITING});
    return recent->class_id;
}

size_t gpu_model_group_of(const struct gpu_model *model, uint32_t kernel)
{
    const struct model_inputs *inputs = model->inputs;
    return kernel < inputs->kernels.count ? inputs->kernels.items[kernel].group : KERNEL_GROUPS - 1;
}

static void add_timing(struct launch_class *of, const struct walked_launch *launch, double level)
{
    time_response_add(&of->duration_sums, launch->mhz, span_seconds(launch->span),
                      launch->span.from_ns);
    if (!launch->follows_tool)
        time_response_add(&of->advance_sums, launch->mhz, launch->advance_s, launch->span.from_ns);
    else if (launch->follows_hold || launch->run_s < MIN_MARKED_RUN_S)
        return;
    if (launch->waited_s >= REST_S)
        return;
    struct moments wait = moments_at(level, 1, launch->waited_s, pow(launch->waited_s, 2));
    struct moments run = moments_at(level, 1, launch->run_s, pow(launch->run_s, 2));
    moments_add(&of->waits, &wait, 1);
    moments_add(&of->runs, &run, launch->waited_s > 0);
}

void gpu_model_add_launch(struct gpu_model *model, const struct walked_launch *launch)
{
    const struct model_inputs *inputs = model->inputs;
    double level = log(launch->mhz / model->history->top_mhz);
    double own_share = launch->own_s / span_seconds(launch->span);
    bool has_clock = !isnan(level), has_power = false;
    bool is_left_out =
        launch->mhz >= inputs->left_out_from_mhz && launch->mhz < inputs->left_out_until_mhz;
    level = has_clock ? level : 0;
    if (launch->work != WORK_INSERTED) {
        uint32_t class_id = gpu_model_class_of(model, launch);
        struct launch_class *of = &model->classes.items[class_id];
        double inside_s = ns_to_s(span_overlap_ns(launch->span, model->range)), fraction;
        of->seconds += inside_s;
        /* A held launch finds the caches cold. */
        if (has_clock && !is_left_out && !launch->held)
            add_timing(of, launch, level);
        if (launch->kernel < inputs->kernels.count) {
            double *seconds = model->exposures.items[launch->kernel].seconds;
            size_t knot = power_knot(level, &fraction);
            seconds[knot] += (1 - fraction) * inside_s;
            seconds[knot + 1] += fraction * inside_s;
            has_power = inputs->kernels.items[launch->kernel].watts > 0 && !is_left_out;
        }
    }
    if (!spans_contain(&model->history->traced, launch->span.from_ns))
        return;
    if (has_clock && has_power)
        power_filter_add(model->filter, launch->span, own_share,
                         gpu_model_group_of(model, launch->kernel), level,
                         inputs->kernels.items[launch->kernel].watts);
    else if (has_clock && launch->is_load)
        power_filter_add(model->filter, launch->span, own_share, GROUP_LOAD, level, model->limit_w);
    else
        power_filter_add(model->filter, launch->span, own_share, GROUP_OTHER, level,
                         model->limit_w / 2);
}

void gpu_model_add_gap(struct gpu_model *model, const struct walked_gap *gap)
{
    if (!isnan(gap->mhz))
        power_filter_add(model->filter, gap->span, 1, GROUP_IDLE,
                         log(gap->mhz / model->history->top_mhz), model->idle_w);
}

static void add_curve(duration_curve *sum, const duration_curve *curve)
{
    VEC_EACH (band, curve) {
        struct band *added = curve_add(sum, &band->sums);
        added->visits = MAX(added->visits, band->visits);
    }
}

/* A class that ran too seldom takes the response of all its site's launches. */
static void fit_times(struct gpu_model *model)
{
    double top_mhz = model->history->top_mhz;
    duration_curve *sites = new_array(model->recent.count, sizeof *sites);
    VEC_EACH (of, &model->classes)
        add_curve(&sites[of->site_id], &of->duration_sums);
    VEC_EACH (of, &model->classes) {
        of->duration = time_response_fit(&of->duration_sums, top_mhz, of->on_multiprocessors);
        if (isnan(of->duration.low_level))
            of->duration = time_response_fit(&sites[of->site_id], top_mhz, of->on_multiprocessors);
        of->advance = time_response_fit(&of->advance_sums, top_mhz, of->on_multiprocessors);
        if (isnan(of->advance.low_level))
            of->advance = of->duration;
        VEC_FREE(&of->duration_sums);
        VEC_FREE(&of->advance_sums);
    }
    for (size_t i = 0; i < model->recent.count; i++)
        VEC_FREE(&sites[i]);
    free(sites);
}

struct slope {
    double value, sd;
};

static struct slope slope_of(const struct moments *sums)
{
    double xx = sums->xx - sums->x * sums->x / sums->n, xy = sums->xy - sums->x * sums->y / sums->n;
    double residual = fmax(sums->yy - sums->y * sums->y / sums->n - xy * xy / xx, 0);
    const double rounding = 1e-6;
    return xx > rounding ? (struct slope){xy / xx, sqrt(residual / (sums->n - 2) / xx)}
                         : (struct slope){NAN, NAN};
}

/* If the host waits for the GPU, the gap that follows keeps its length. If it does not, the gap
 * shrinks by as much as the launches before it grow. */
static void fit_absorption(struct launch_class *of)
{
    if (of->runs.n < MIN_WAITS)
        return;
    struct slope wait = slope_of(&of->waits), run = slope_of(&of->runs);
    double share = wait.value / -run.value, sd = hypot(wait.sd, share * run.sd) / -run.value;
    of->is_absorption_known =
        run.value < 0 && sd < MAX_ABSORPTION_SD && run.sd < -run.value * MAX_ABSORPTION_SD;
    /* A gap that has vanished at low clocks cannot shrink further, which flattens the slope. */
    bool is_used_up =
        of->runs.n < (1 - MAX_VANISHED_SHARE) * of->waits.n && share > MAX_ABSORPTION_SD;
    double margin = Z_95 * sd + ABSORPTION_MARGIN;
    of->absorbed[VARIANT_LIKELY] = is_used_up ? 1 : CLAMP(share, 0, 1);
    of->absorbed[VARIANT_LEAST] = fmin(of->absorbed[VARIANT_LIKELY] + margin, 1);
    of->absorbed[VARIANT_MOST] = fmax(fmin(share, 1) - margin, 0);
}

static void set_priors(const struct gpu_model *model, struct group_prior *priors)
{
    double seconds[GROUP_COUNT] = {0}, joules[GROUP_COUNT] = {0};
    for (uint32_t kernel = 0; kernel < model->exposures.count; kernel++) {
        const struct kernel_energy *energy = &model->inputs->kernels.items[kernel];
        for (size_t knot = 0; energy->watts > 0 && knot < POWER_KNOTS; knot++) {
            double part_s = model->exposures.items[kernel].seconds[knot];
            seconds[energy->group] += part_s;
            joules[energy->group] += part_s * energy->watts;
            priors[energy->group].mean_level -= part_s * POWER_KNOT_STEP * (double)knot;
        }
    }
    VEC_EACH (of, &model->classes)
        group_prior_add_time(&priors[gpu_model_group_of(model, of->kernel)], &of->duration,
                             of->seconds);
    for (size_t group = 0; group < GROUP_COUNT; group++) {
        bool ran = seconds[group] > 0;
        priors[group].mean_level /= ran ? seconds[group] : 1;
        priors[group].idle_share =
            ran ? fmin(model->idle_w * seconds[group] / joules[group], 1) : group == GROUP_IDLE;
    }
}

void gpu_model_fit(struct gpu_model *model)
{
    fit_times(model);
    VEC_EACH (of, &model->classes)
        fit_absorption(of);
    struct group_prior priors[GROUP_COUNT] = {0};
    set_priors(model, priors);
    struct power_sums *sums = power_filter_finish(model->filter);
    model->filter = NULL;
    power_response_fit(&model->power, sums, priors, model->limit_w);
    free(sums);
}

double gpu_model_unit_joules(const struct gpu_model *model, uint32_t kernel)
{
    double joules = 0;
    for (size_t knot = 0; knot < POWER_KNOTS; knot++)
        joules += model->exposures.items[kernel].seconds[knot] *
                  model->power.factors[gpu_model_group_of(model, kernel)][knot][0];
    return joules;
}

void gpu_model_free(struct gpu_model *model)
{
    intern_free(&model->class_keys);
    VEC_FREE(&model->classes);
    VEC_FREE(&model->recent);
    VEC_FREE(&model->exposures);
}
