#include "attribute/live/range_sums.h"

#include <math.h>

#include "attribute/attribution_sink.h"
#include "attribute/hosts/merge.h"
#include "energy/matrix.h"
#include "energy/pooling/self_check.h"
#include "power/sensor_append.h"
#include "resolve/sensor_survey.h"

#define MAX_JOINED_REGIONS 2000

/* Unlike its index, this does not change as the recording grows. */
struct process_key {
    int64_t pid, began_ns;
};

static struct process_key key_of(const struct process_info *process)
{
    return (struct process_key){process->pid, process->life.from_ns};
}

static void pack_sensor(byte_vec *out, const struct sensor_stats *sensor,
                        const struct device_fit *fit)
{
    MERGE_PUT(out, sensor);
    bytes_put_string(out, sensor->container ? sensor->container->info.id : "");
    MERGE_PUT_VEC(out, &sensor->shared);
    MERGE_PUT_VEC(out, &sensor->gaps);
    MERGE_PUT_VEC(out, &sensor->losses);
    VEC(struct quantile_bin) bins = {0};
    bins.count = quantiles_used_bins(&sensor->sources[sensor->best].watts, &bins.items);
    MERGE_PUT_VEC(out, &bins);
    VEC_FREE(&bins);
    MERGE_PUT(out, fit);
}

static void pack_host(byte_vec *out, const struct host_analysis *host)
{
    const struct host_info *info = &host->info;
    bool is_damaged = false;
    VEC_EACH (file, &info->host->files)
        is_damaged |= info->recording->files.items[*file].damaged_bytes > 0;
    bytes_put_unsigned(out, is_damaged);
    bytes_put_unsigned(out, host->fits.count);
    for (size_t i = 0; i < host->fits.count; i++)
        pack_sensor(out, &info->sensors.items[i], &host->fits.items[i]);
    bytes_put_unsigned(out, host->processes.count);
    for (size_t i = 0; i < host->processes.count; i++) {
        struct process_key key = key_of(&info->processes.items[i]);
        MERGE_PUT(out, &key);
        MERGE_PUT(out, &host->processes.items[i]);
    }
}

static void add_fit(struct device_fit *sum, const struct device_fit *part)
{
    for (size_t state = 0; state < STATE_COUNT; state++) {
        sum->idle_joules[state] += part->idle_joules[state];
        sum->idle_seconds[state] += part->idle_seconds[state];
    }
    bool has_seen_idle = (sum->kernel_seconds > 0 && sum->assumed_idle_s == 0) ||
                         (part->kernel_seconds > 0 && part->assumed_idle_s == 0);
    sum->assumed_idle_s = has_seen_idle ? 0 : sum->assumed_idle_s + part->assumed_idle_s;
    if (part->fitted_readings > sum->fitted_readings) {
        sum->box = part->box;
        sum->smoothing_s = part->smoothing_s;
        sum->delay_s = part->delay_s;
        sum->residual_w = part->residual_w;
    }
    if (part->clock_hz > 0) {
        sum->clock_hz = part->clock_hz;
        sum->aperture_s = part->aperture_s;
    }
    fields_add(device_fit_sum_fields, sum, part, 1);
    sum->misfit_w = fmax(sum->misfit_w, part->misfit_w);
    self_check_add(&sum->check, part->check);
}

static bool add_sensor(struct cursor *in, struct host_analysis *host)
{
    struct host_info *info = &host->info;
    struct sensor_stats part = {0};
    MERGE_GET(in, &part);
    uint32_t container = intern_find_string(&info->sensor_ids, cursor_string(in));
    part.shared = part.losses = (span_vec){0};
    part.gaps = (reading_gap_vec){0};
    VEC(struct quantile_bin) bins = {0};
    MERGE_GET_VEC(in, &part.shared);
    MERGE_GET_VEC(in, &part.gaps);
    MERGE_GET_VEC(in, &part.losses);
    MERGE_GET_VEC(in, &bins);
    struct device_fit fit = {0};
    MERGE_GET(in, &fit);

    uint32_t index = intern_find_string(&info->sensor_ids, part.info.id);
    bool added = index != INTERN_ABSENT && sensor_append(&info->sensors.items[index], &part);
    if (added) {
        sensor_append_watts(&info->sensors.items[index], bins.items, bins.count);
        if (container != INTERN_ABSENT)
            info->sensors.items[index].container = &info->sensors.items[container];
        add_fit(&host->fits.items[index], &fit);
    }
    VEC_FREE(&part.shared);
    VEC_FREE(&part.gaps);
    VEC_FREE(&part.losses);
    VEC_FREE(&bins);
    return added;
}

static void add_processes(struct cursor *in, struct host_analysis *host)
{
    struct intern keys = {0};
    VEC(struct process_sums *) sums = {0};
    for (size_t i = 0; i < host->processes.count; i++) {
        struct process_key key = key_of(&host->info.processes.items[i]);
        if (intern_bytes(&keys, &key, sizeof key) == sums.count)
            VEC_PUSH(&sums, &host->processes.items[i]);
    }
    for (size_t left = cursor_count(in); left; left--) {
        struct process_key key = {0};
        struct process_sums part = {0};
        MERGE_GET(in, &key);
        MERGE_GET(in, &part);
        uint32_t index = intern_find(&keys, &key, sizeof key);
        if (index < sums.count)
            fields_add(process_sum_fields, sums.items[index], &part, 1);
    }
    intern_free(&keys);
    VEC_FREE(&sums);
}

static bool add_host(struct cursor *in, struct host_analysis *host)
{
    struct recording *recording = host->info.recording;
    /* The notes must name the damage, which only a read of each chunk finds. */
    if (cursor_unsigned(in))
        VEC_EACH (file, &host->info.host->files)
            if (!recording->files.items[*file].damaged_bytes)
                recording_intact_bytes(recording, *file);
    for (size_t left = cursor_count(in); left; left--)
        if (!add_sensor(in, host))
            return false;
    add_processes(in, host);
    return !in->failed;
}

static struct analysis one_host(struct recording *recording, struct trace_host *host,
                                const struct analysis_options *options)
{
    struct analysis analysis = analysis_create(recording, options);
    VEC_EXTEND(&analysis.hosts, 1);
    host_info_build(&analysis.hosts.items[0].info, recording, host, options->range);
    return analysis;
}

static byte_vec pack(const struct host_analysis *host, const struct analysis *sums)
{
    byte_vec packed = {0};
    pack_host(&packed, host);
    merge_pack_sums(&packed, sums);
    return packed;
}

byte_vec range_sums_fit(struct recording *recording, struct trace_host *host, struct span range,
                        struct histories *histories, struct progress progress)
{
    struct analysis_options options = {
        .range = time_range_of(range, host), .histories = histories, .progress = progress};
    struct analysis part = one_host(recording, host, &options);
    sensor_survey(&part.hosts.items[0].info, 0);
    attribute_host(&part, part.hosts.items);
    byte_vec packed = pack(part.hosts.items, &part);
    analysis_free(&part);
    return packed;
}

void range_sums_begin(struct host_analysis *host)
{
    struct host_info *info = &host->info;
    VEC_EXTEND(&host->fits, info->sensors.count);
    VEC_EXTEND(&host->processes, info->processes.count);
    VEC_EACH (sensor, &info->sensors) {
        sensor->range = (struct span){0};
        sensor->recorded = (struct span){info->host->begin_ns, info->host->end_ns};
    }
}

bool range_sums_add(const byte_vec *packed, struct analysis *whole, struct host_analysis *host)
{
    struct cursor in = {packed->items, packed->items + packed->count};
    if (!add_host(&in, host))
        return false;
    merge_sums(&in, whole, host);
    return true;
}

/* The time of the longest region that must go. */
static double max_retired_s(const struct tree *tree)
{
    double *seconds = new_array(tree->nodes.count, sizeof *seconds);
    for (size_t i = 0; i < tree->nodes.count; i++)
        seconds[i] = tree->nodes.items[i].seconds;
    double limit_s = vector_quantile(seconds, tree->nodes.count,
                                     1 - MAX_JOINED_REGIONS / 2.0 / (double)tree->nodes.count);
    free(seconds);
    return limit_s;
}

static byte_vec pack_retiring(const struct analysis *sum)
{
    byte_vec all = {0};
    merge_pack_sums(&all, sum);
    struct analysis kept = analysis_create(sum->recording, sum->options);
    merge_sums_retiring(&(struct cursor){all.items, all.items + all.count}, &kept,
                        max_retired_s(&sum->regions.tree));
    byte_vec packed = pack(sum->hosts.items, &kept);
    analysis_free(&kept);
    VEC_FREE(&all);
    return packed;
}

byte_vec range_sums_join(struct recording *recording, struct trace_host *host,
                         const byte_vec *earlier, const byte_vec *later)
{
    const struct analysis_options options = {0};
    struct analysis sum = one_host(recording, host, &options);
    range_sums_begin(sum.hosts.items);
    byte_vec packed = {0};
    if (range_sums_add(earlier, &sum, sum.hosts.items) &&
        range_sums_add(later, &sum, sum.hosts.items))
        packed = sum.regions.tree.nodes.count > MAX_JOINED_REGIONS ? pack_retiring(&sum)
                                                                   : pack(sum.hosts.items, &sum);
    analysis_free(&sum);
    return packed;
}
