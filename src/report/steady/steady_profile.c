/* Accounts by instance and kernel would be too many. So one pass over a host gives each instance
 * its energy, the steady ones are put in batches, and a second pass keeps accounts by batch. */
#include "report/steady/steady_profile.h"

#include <math.h>

#include "attribute/attribution_sink.h"
#include "energy/matrix.h"
#include "report/steady/steady_rows.h"
#include "resolve/losses/instance_losses.h"
#include "resolve/sensor_survey.h"

struct instance {
    const struct listed_instance *listed;
    struct account_totals spent;
    bool incomplete;
};

struct builder {
    struct steady_profile *steady;
    struct steady_rows rows;
    struct steady_request request;
    bool has_energy, has_launches;
    double untraced_j;
    VEC(double) between_s;
    /* Of the host at hand. */
    struct analysis analysis;
    uint8_t *batches;    /* by instance; see struct analysis */
    double *node_errors; /* by node of the region tree; NaN until it is needed */
};

static const struct host_info *info_of(const struct builder *builder)
{
    return &builder->analysis.hosts.items[0].info;
}

static void analyse(struct builder *builder, struct recording *recording,
                    const struct analysis_options *options, struct trace_host *host)
{
    struct analysis *analysis = &builder->analysis;
    *analysis = analysis_create(recording, options);
    analysis->only_instances_wait = true;
    analysis->steady_batches = builder->batches;
    VEC_EXTEND(&analysis->hosts, 1);
    host_info_build(&analysis->hosts.items[0].info, recording, host, options->range);
    sensor_survey(&analysis->hosts.items[0].info, 0);
    attribute_host(analysis, &analysis->hosts.items[0]);
}

static int64_t done_ns(const struct instance *instance)
{
    return MAX(instance->listed->instance.end_ns, instance->listed->last_launch_end_ns);
}

static double seconds_of(const struct instance *instance)
{
    double device_s = instance->spent.device_s + instance->spent.waiting_s;
    return device_s > 0 ? device_s
                        : ns_to_s(done_ns(instance) - instance->listed->instance.begin_ns);
}

static double work_of(const struct steady_profile *steady, const struct instance *instance)
{
    const struct region_instance *own = &instance->listed->instance;
    return !steady->unit ? 1 : own->unit && text_equal(own->unit, steady->unit) ? own->work : 0;
}

static int compare_processes(const void *left, const void *right)
{
    const struct listed_instance *a = ((const struct instance *)left)->listed,
                                 *b = ((const struct instance *)right)->listed;
    return a->instance.process != b->instance.process
               ? COMPARE(a->instance.process, b->instance.process)
               : COMPARE(a, b);
}

/* In order of process, and then of time. */
static struct instance *read_instances(struct builder *builder)
{
    struct analysis *analysis = &builder->analysis;
    const struct listed_instance *listed = analysis->regions.instances.items;
    size_t count = analysis->regions.instances.count;
    struct instance *instances = new_array(count, sizeof *instances);
    struct instance_faults *faults = new_array(count, sizeof *faults);
    instances_find_faults(&analysis->hosts.items[0].info, listed, count, faults);
    for (uint32_t id = 0; id < analysis->accounts.all.count; id++) {
        uint32_t instance_id = analysis->accounts.all.items[id].key.instance_id;
        if (instance_id)
            totals_add(&instances[instance_id - 1].spent, analysis, id);
    }
    for (size_t i = 0; i < count; i++) {
        instances[i].listed = &listed[i];
        instances[i].incomplete = faults[i].incomplete || faults[i].in_gap ||
                                  done_ns(&instances[i]) > info_of(builder)->selected.until_ns;
        if (!builder->steady->unit && listed[i].instance.work > 0)
            builder->steady->unit =
                profile_text(builder->rows.profile, "%s", listed[i].instance.unit);
    }
    free(faults);
    qsort(instances, count, sizeof *instances, compare_processes);
    return instances;
}

static struct instance_sample *classify(struct builder *builder, const struct instance *instances,
                                        size_t count)
{
    bool measured = false;
    for (size_t i = 0; i < count; i++)
        measured |= instances[i].spent.joules > 0;
    builder->has_energy |= measured;
    struct instance_sample *samples = new_array(count, sizeof *samples);
    for (size_t i = 0; i < count; i++) {
        double cost = measured ? totals_joules(&instances[i].spent, &builder->analysis)
                               : seconds_of(&instances[i]);
        samples[i] = (struct instance_sample){instances[i].incomplete ? NAN : cost,
                                              work_of(builder->steady, &instances[i])};
    }
    builder->steady->drifts |= !steady_instances_find(samples, count, builder->request.skip);
    return samples;
}

static double gpus_of(const struct host_info *info, uint32_t process)
{
    double count = 0;
    for (uint32_t i = 0; i < info->sensors.count; i++)
        count += info->sensors.items[i].domain == DOMAIN_DEVICE &&
                 host_info_process_uses(info, process, i);
    return fmax(count, 1);
}

/* The energy of the span is measured, so a wrong attribution can only move energy to or from what
 * else ran in it or at its edges. As for a sample of a finite population, the error shrinks with
 * the root of that share. */
static double error_factor(const struct builder *builder, struct span span, double covered_s)
{
    VEC_EACH (sensor, &info_of(builder)->sensors)
        VEC_EACH (shared, &sensor->shared)
            if (span_overlap_ns(*shared, span))
                return 1;
    double edges_s = RESOLVED_PERIODS * analysis_longest_period_s(&builder->analysis);
    return sqrt(fmax(1 - fmin(covered_s, span_seconds(span)) / (span_seconds(span) + edges_s), 0));
}

static void extend_range(struct builder *builder, struct span span)
{
    struct time_range *range = &builder->steady->range;
    int64_t begin_ns = info_of(builder)->host->begin_ns, since_ns = span.from_ns - begin_ns;
    range->since_ns = range->until_ns ? MIN(range->since_ns, since_ns) : since_ns;
    range->until_ns = MAX(range->until_ns, span.until_ns - begin_ns);
}

static void add_sums(struct instance_sums *sums, const struct instance *instance, double work)
{
    *sums = (struct instance_sums){sums->count + 1, sums->work + work,
                                   sums->joules + instance->spent.joules};
}

static void add_steady(struct builder *builder, const struct instance *instance, size_t batch,
                       double error_factor)
{
    const struct region_tree *regions = &builder->analysis.regions;
    uint32_t node = instance->listed->instance.region;
    if (isnan(builder->node_errors[node]))
        builder->node_errors[node] = steady_rows_region_error(&builder->rows, regions, node);
    builder->batches[instance->listed - regions->instances.items] = (uint8_t)(batch + 1);
    builder->untraced_j += instance->spent.untraced_j;
    add_sums(&builder->steady->batches[batch], instance, work_of(builder->steady, instance));
    steady_row_add(&builder->steady->rows.items[0], batch, &instance->spent, seconds_of(instance),
                   error_factor * builder->node_errors[node]);
}

static void add_process(struct builder *builder, const struct instance *instances, size_t count)
{
    struct instance_sample *samples = classify(builder, instances, count);
    double gpus = gpus_of(info_of(builder), instances->listed->instance.process), covered_s = 0;
    builder->steady->gpus += gpus;
    struct span span = {0};
    size_t steady_count = 0;
    for (size_t i = 0; i < count; i++) {
        const struct instance *instance = &instances[i];
        add_sums(&builder->steady->classes[samples[i].class], instance, samples[i].work);
        if (samples[i].class != INSTANCE_STEADY)
            continue;
        span.from_ns = steady_count++ ? span.from_ns : instance->listed->instance.begin_ns;
        span.until_ns = MAX(span.until_ns, done_ns(instance));
        if (i && samples[i - 1].class == INSTANCE_STEADY)
            VEC_PUSH(&builder->between_s, ns_to_s(done_ns(instance) - done_ns(instance - 1)) -
                                              seconds_of(instance) / gpus);
    }
    /* Outliers run the same kernels, and are too few to take much of the others' energy. */
    for (size_t i = 0; i < count; i++)
        if (span_contains(span, instances[i].listed->instance.begin_ns))
            covered_s += seconds_of(&instances[i]) / gpus;
    double factor = error_factor(builder, span, covered_s);
    for (size_t i = 0, added = 0; i < count; i++)
        if (samples[i].class == INSTANCE_STEADY)
            add_steady(builder, &instances[i], STEADY_BATCHES * added++ / steady_count, factor);
    if (steady_count)
        extend_range(builder, span);
    free(samples);
}

static void add_host(struct builder *builder, struct recording *recording,
                     const struct analysis_options *options, struct trace_host *host)
{
    analyse(builder, recording, options, host);
    const struct region_tree *regions = &builder->analysis.regions;
    size_t count = regions->instances.count;
    builder->has_launches |= builder->analysis.kernels.count > 0;
    builder->batches = new_array(count, sizeof *builder->batches);
    builder->node_errors = new_array(regions->tree.nodes.count, sizeof *builder->node_errors);
    for (size_t node = 0; node < regions->tree.nodes.count; node++)
        builder->node_errors[node] = NAN;
    struct instance *instances = read_instances(builder);
    for (size_t first = 0, end = 0; first < count; first = end) {
        uint32_t process = instances[first].listed->instance.process;
        while (end < count && instances[end].listed->instance.process == process)
            end++;
        add_process(builder, instances + first, end - first);
    }
    free(instances);
    free(builder->node_errors);
    analysis_free(&builder->analysis);
    if (count && builder->request.wants_rows) {
        analyse(builder, recording, options, host);
        steady_rows_add_accounts(&builder->rows, &builder->analysis);
        analysis_free(&builder->analysis);
    }
    free(builder->batches);
    builder->batches = NULL;
}

static double mean_without_one_offs(double *values, size_t count)
{
    if (count <= 2 * MAX_ONE_OFFS)
        return vector_quantile(values, count, 0.5);
    double fence = vector_quantile(values, count, 1 - MAX_ONE_OFFS / (double)(count - 1)), sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += fmin(values[i], fence);
    return sum / (double)count;
}

static void mark_energy_unknown(struct steady_profile *steady)
{
    for (size_t i = 0; i < INSTANCE_CLASS_COUNT; i++)
        steady->classes[i].joules = NAN;
    for (size_t i = 0; i < STEADY_BATCHES; i++) {
        steady->batches[i].joules = NAN;
        VEC_EACH (row, &steady->rows)
            row->joules[i] = NAN;
    }
}

struct steady_profile steady_profile_build(struct recording *recording,
                                           const struct analysis_options *options,
                                           struct profile *profile, struct steady_request request)
{
    struct steady_profile steady = {0};
    struct builder builder = {&steady, steady_rows_open(&steady, profile, request.region), request};
    struct analysis_options listing = *options;
    listing.each = request.region;
    listing.deadline_ns = 0;
    listing.on_fitted = NULL;
    VEC_EACH (host, &recording->hosts)
        add_host(&builder, recording, &listing, host);
    const struct steady_row *all = &steady.rows.items[0];
    steady.launched_nothing =
        builder.has_launches && all->launches == 0 && builder.untraced_j <= all->waiting_j;
    steady.between_s =
        fmax(mean_without_one_offs(builder.between_s.items, builder.between_s.count), 0);
    if (!builder.has_energy)
        mark_energy_unknown(&steady);
    VEC_FREE(&builder.between_s);
    steady_rows_close(&builder.rows);
    return steady;
}

void steady_profile_free(struct steady_profile *steady)
{
    VEC_FREE(&steady->rows);
}
