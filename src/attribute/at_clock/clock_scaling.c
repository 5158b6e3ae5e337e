#include "attribute/at_clock/clock_scaling.h"

#include <math.h>

#include "resolve/sensor_survey.h"

#define MIN_LEVEL_RANGE 0.05 /* of a class that counts as evidence */

static void fit_launch(void *models, size_t gpu, const struct walked_launch *launch)
{
    gpu_model_add_launch((struct gpu_model *)models + gpu, launch);
}

static void fit_gap(void *models, size_t gpu, const struct walked_gap *gap)
{
    gpu_model_add_gap((struct gpu_model *)models + gpu, gap);
}

static void summarise(struct scaling_summary *summary, const struct gpu_model *model)
{
    summary->top_mhz = fmax(summary->top_mhz, model->history->shown_top_mhz);
    summary->has_loads |= model->history->dips.count > 0;
    VEC_EACH (of, &model->classes) {
        const struct time_response *response = &of->duration;
        summary->launch_s += of->on_multiprocessors ? of->seconds : 0;
        if (!of->on_multiprocessors ||
            !(response->high_level - response->low_level >= MIN_LEVEL_RANGE))
            continue;
        summary->evident_s += of->seconds;
        summary->low_mhz +=
            of->seconds * gpu_history_shown_mhz(model->history, response->low_level);
        summary->high_mhz +=
            of->seconds * gpu_history_shown_mhz(model->history, response->high_level);
    }
}

static void fit_host(struct clock_scaling *scaling, struct scaled_host *host)
{
    const struct scaling_config *config = &scaling->config;
    sensor_survey(&host->info, 0);
    host->histories = gpu_histories_read(&host->info, config->progress);
    host->models = new_array(host->histories.count, sizeof *host->models);
    for (size_t i = 0; i < host->histories.count; i++) {
        const struct gpu_history *history = &host->histories.items[i];
        const struct sensor_stats *sensor = &host->info.sensors.items[history->sensor];
        struct sensor_lag lag =
            config->lag_of(config->context, host->info.host->name, sensor->info.id);
        lag.is_counter = reading_kind_of(sensor->best) == READING_JOULES;
        host->models[i] = (struct gpu_model){config->inputs, history,
                                             time_range_on(config->range, host->info.host),
                                             sensor_stats_limit_w(sensor)};
        gpu_model_open(&host->models[i], lag);
        scaling->summary.limit_w = fmax(scaling->summary.limit_w, sensor->info.limit_w);
    }
    launch_walk(&host->info, &scaling->regions, config->progress,
                &(struct walk_config){&host->histories, &config->inputs->kernel_names, fit_launch,
                                      fit_gap, host->models});
    for (size_t i = 0; i < host->histories.count; i++) {
        gpu_model_fit(&host->models[i]);
        summarise(&scaling->summary, &host->models[i]);
    }
}

/* Scales each kernel's power, so that the model gives the recorded energy at the recorded clocks.
 */
static void calibrate(struct clock_scaling *scaling)
{
    const struct model_inputs *inputs = scaling->config.inputs;
    scaling->kernel_watts = new_array(inputs->kernels.count, sizeof *scaling->kernel_watts);
    for (uint32_t kernel = 0; kernel < inputs->kernels.count; kernel++) {
        double unit_j = 0, joules = inputs->kernels.items[kernel].joules;
        VEC_EACH (host, &scaling->hosts)
            for (size_t i = 0; i < host->histories.count; i++)
                unit_j += gpu_model_unit_joules(&host->models[i], kernel);
        scaling->kernel_watts[kernel] = unit_j > 0 && joules > 0 ? joules / unit_j : 0;
    }
}

struct clock_scaling *clock_scaling_fit(const struct scaling_config *config)
{
    struct clock_scaling *scaling = new_array(1, sizeof *scaling);
    struct recording *recording = config->recording;
    scaling->config = *config;
    VEC_EXTEND(&scaling->hosts, recording->hosts.count);
    for (size_t i = 0; i < scaling->hosts.count; i++) {
        host_info_build(&scaling->hosts.items[i].info, recording, &recording->hosts.items[i],
                        (struct time_range){0});
        fit_host(scaling, &scaling->hosts.items[i]);
    }
    calibrate(scaling);
    scaling->summary.low_mhz /= scaling->summary.evident_s;
    scaling->summary.high_mhz /= scaling->summary.evident_s;
    return scaling;
}

static void retime_launch(void *retimers, size_t gpu, const struct walked_launch *launch)
{
    retimer_add_launch(((struct retimer **)retimers)[gpu], launch);
}

static void retime_gap(void *retimers, size_t gpu, const struct walked_gap *gap)
{
    retimer_add_gap(((struct retimer **)retimers)[gpu], gap);
}

/* The run lasts as long as its slowest GPU, and the others are idle for the difference. */
static void add_waits_for_slowest(struct scenario *scenario)
{
    VEC_EACH (gpu, &scenario->gpus)
        for (size_t i = 0; i < VARIANT_COUNT; i++) {
            scenario->idle_power.seconds[i] += scenario->delay_s.value - gpu->seconds;
            scenario->idle_power.joules[i] +=
                (scenario->delay_s.value - gpu->seconds) * gpu->idle_w;
        }
    VEC_FREE(&scenario->gpus);
}

void clock_scaling_predict(struct clock_scaling *scaling, struct scenario *scenarios, size_t count)
{
    struct scaling_summary *summary = &scaling->summary;
    for (size_t i = 0; i < count; i++)
        scenarios[i].delay_s = (struct bounded){NAN, NAN, NAN};
    VEC_EACH (host, &scaling->hosts) {
        struct retimer **retimers = new_array(host->histories.count, sizeof(struct retimer *));
        for (size_t i = 0; i < host->histories.count; i++)
            retimers[i] = retimer_create(&host->models[i], scaling->kernel_watts, scenarios, count);
        launch_walk(&host->info, &scaling->regions, scaling->config.progress,
                    &(struct walk_config){&host->histories, &scaling->config.inputs->kernel_names,
                                          retime_launch, retime_gap, (void *)retimers});
        for (size_t i = 0; i < host->histories.count; i++) {
            struct gpu_activity activity = retimer_finish(retimers[i]);
            summary->active_s = fmax(summary->active_s, activity.active_s);
            summary->sustained_w = fmax(summary->sustained_w, activity.sustained_w);
        }
        free((void *)retimers);
    }
    for (size_t i = 0; i < count; i++)
        add_waits_for_slowest(&scenarios[i]);
}

void clock_scaling_free(struct clock_scaling *scaling)
{
    VEC_EACH (host, &scaling->hosts) {
        for (size_t i = 0; i < host->histories.count; i++) {
            gpu_model_free(&host->models[i]);
            gpu_history_free(&host->histories.items[i]);
        }
        free(host->models);
        VEC_FREE(&host->histories);
        host_info_free(&host->info);
    }
    VEC_FREE(&scaling->hosts);
    region_tree_free(&scaling->regions);
    free(scaling->kernel_watts);
    free(scaling);
}

void scenario_free(struct scenario *scenario)
{
    VEC_FREE(&scenario->kernels);
    VEC_FREE(&scenario->regions);
}
