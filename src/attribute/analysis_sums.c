#include "attribute/analysis_sums.h"

#include <math.h>

#define KERNEL(member) FIELD(struct kernel_sums, member)
#define PROCESS(member) FIELD(struct process_sums, member)
#define ACCOUNT(member) FIELD(struct account, member)
#define FIT(member) FIELD(struct device_fit, member)
#define ANALYSIS(member) FIELD(struct analysis, member)

/* clang-format off */
const struct field kernel_sum_fields[] = {
    KERNEL(calls), KERNEL(graph_calls), KERNEL(seconds), KERNEL(bytes), KERNEL(measured_s),
    KERNEL(cuda_calls), KERNEL(overlap_s), {0}};
const struct field process_sum_fields[] = {
    PROCESS(calls), PROCESS(seconds), PROCESS(joules), PROCESS(communication_s),
    PROCESS(communication_j), PROCESS(computing_s), PROCESS(group_calls), {0}};
const struct field account_sum_fields[] = {
    ACCOUNT(calls), ACCOUNT(seconds), ACCOUNT(waiting_j), ACCOUNT(waiting_s), ACCOUNT(untraced_j),
    ACCOUNT(untraced_s), ACCOUNT(host_j), ACCOUNT(waiting_sd_j),
    ACCOUNT(gaps.interpolated_j), ACCOUNT(gaps.counted_j), ACCOUNT(gaps.ends_j),
    ACCOUNT(shared_j), ACCOUNT(shared_s), ACCOUNT(unbilled_s),
    ACCOUNT(clock.seconds), ACCOUNT(clock.clocked_s), ACCOUNT(clock.megacycles),
    ACCOUNT(clock.judged_s), ACCOUNT(clock.lost_s), ACCOUNT(clock.max_unknown_s), {0}};
const struct field device_fit_sum_fields[] = {
    FIT(fitted_readings), FIT(kernel_seconds), FIT(locked_seconds), FIT(kernel_joules),
    FIT(response_sd_j), FIT(gaps_sd_j), FIT(misfit_s), {0}};
const struct field analysis_sum_fields[] = {
    ANALYSIS(untimed_calls), ANALYSIS(unmeasured_calls), ANALYSIS(fenced_calls),
    ANALYSIS(regions.unended), ANALYSIS(regions.stray_ends), ANALYSIS(regions.too_deep),
    ANALYSIS(regions.stray_work), ANALYSIS(regions.too_many), ANALYSIS(held_idle_j),
    ANALYSIS(held_idle_s), ANALYSIS(group_calls), ANALYSIS(tracing_lost_s), ANALYSIS(launching_s),
    ANALYSIS(retired_regions), {0}};
/* clang-format on */

struct analysis analysis_create(struct recording *recording, const struct analysis_options *options)
{
    struct analysis analysis = {.recording = recording,
                                .options = options,
                                .ledger = ledger_create(),
                                .regions.listed = options->each};
    accounts_open(&analysis.accounts, (struct account_key){ACCOUNT_TOOL});
    return analysis;
}

void host_analysis_free(struct host_analysis *host)
{
    host_info_free(&host->info);
    VEC_FREE(&host->fits);
    VEC_FREE(&host->processes);
    measurements_free(&host->measurements);
}

void analysis_free(struct analysis *analysis)
{
    VEC_EACH (host, &analysis->hosts)
        host_analysis_free(host);
    VEC_FREE(&analysis->hosts);
    VEC_FREE(&analysis->kernels);
    intern_free(&analysis->symbols);
    ledger_free(analysis->ledger);
    region_tree_free(&analysis->regions);
    intern_free(&analysis->accounts.keys);
    VEC_FREE(&analysis->accounts.by_key);
    VEC_FREE(&analysis->accounts.by_instance);
    VEC_FREE(&analysis->accounts.all);
    instruction_samples_free(&analysis->instructions);
}

double analysis_joules(const struct analysis *analysis)
{
    double joules = NAN;
    VEC_EACH (host, &analysis->hosts)
        VEC_EACH (sensor, &host->info.sensors)
            if (sensor->role == SENSOR_COUNTED)
                joules = (isnan(joules) ? 0 : joules) + sensor_stats_joules(sensor);
    return joules;
}

const struct calibration *analysis_calibration(const struct analysis *analysis,
                                               const struct host_info *info)
{
    if (analysis->options->calibration.model[0])
        return &analysis->options->calibration;
    VEC_EACH (file, &info->host->files)
        VEC_EACH (meta, &analysis->recording->files.items[*file].metadata)
            if (meta->kind == METADATA_CALIBRATION)
                return &meta->calibration.saved;
    return NULL;
}

measured_launch_vec analysis_borrowed(const struct analysis *analysis, const struct host_info *info)
{
    measured_launch_vec borrowed = {0};
    VEC_EACH (launch, &analysis->options->borrowed)
        VEC_PUSH(&borrowed, *launch);
    /* Each of a host's recorders stores the same launches. */
    for (size_t i = 0; !borrowed.count && i < info->host->files.count; i++)
        VEC_EACH (meta, &analysis->recording->files.items[info->host->files.items[i]].metadata)
            if (meta->kind == METADATA_BORROWED)
                VEC_PUSH(&borrowed, meta->borrowed.launch);
    return borrowed;
}

const struct sensor_info *analysis_uncalibrated_gpu(const struct analysis *analysis,
                                                    const struct calibration *saved,
                                                    bool check_limit)
{
    VEC_EACH (host, &analysis->hosts)
        VEC_EACH (sensor, &host->info.sensors) {
            const struct sensor_info *info = &sensor->info;
            bool other_limit = info->limit_w > 0 && fabs(info->limit_w - saved->limit_w) > 0.5;
            if (sensor->domain == DOMAIN_DEVICE &&
                (!text_equal(info->model, saved->model) || (check_limit && other_limit)))
                return info;
        }
    return NULL;
}
