/* An instance lasts until its last launch has run. If that launch is missing, it would have run
 * before the launches of the process's next instance. */
#include "resolve/losses/instance_losses.h"

#include "power/gaps/gap_margins.h"
#include "resolve/losses/losses.h"
#include "resolve/losses/stopped_spans.h"

struct process_losses {
    bool known;
    span_vec spans;
    span_vec interpolated;      /* the gaps of its sensors that nothing measured */
    int64_t next_launch_end_ns; /* of the next instance that has launches */
};

/* Whether a process's regions get energy from a sensor, or would if it gave readings. */
static bool draws_on(const struct host_info *info, uint32_t process, uint32_t index)
{
    const struct sensor_stats *sensor = &info->sensors.items[index];
    if (!sensor_is_gpu(&sensor->info))
        return sensor->domain != DOMAIN_NONE;
    return host_info_uses(info, index) ? host_info_process_uses(info, process, index)
                                       : !sensor->unused;
}

static void add_sensor(struct process_losses *own, const struct sensor_stats *sensor)
{
    VEC_EACH (span, &sensor->losses)
        VEC_PUSH(&own->spans, *span);
    VEC_EACH (gap, &sensor->gaps)
        if (gap->cover == GAP_INTERPOLATED && sensor->domain != DOMAIN_NONE)
            VEC_PUSH(&own->interpolated, gap->span);
}

static struct process_losses losses_of_process(const loss_vec *losses, const struct host_info *info,
                                               uint32_t process)
{
    const struct trace_file *file =
        &info->recording->files.items[info->processes.items[process].file];
    struct process_losses own = {true, stopped_spans_of_file(file),
                                 .next_launch_end_ns = TIME_MAX_NS};
    VEC_EACH (loss, losses)
        if (loss_affects(loss, info, process))
            VEC_PUSH(&own.spans, loss->span);
    for (uint32_t i = 0; i < info->sensors.count; i++)
        if (draws_on(info, process, i))
            add_sensor(&own, &info->sensors.items[i]);
    spans_join(&own.spans, 0);
    spans_join(&own.interpolated, 0);
    return own;
}

static bool is_mostly_read(const span_vec *interpolated, struct span span)
{
    int64_t unread_ns = spans_overlap_ns(interpolated, span);
    return !unread_ns || ns_to_s(unread_ns) <= MAX_MEASURED_GAP_MARGIN * span_seconds(span);
}

static struct instance_faults faults_of(const struct process_losses *own,
                                        const struct listed_instance *listed, struct span selected)
{
    struct span span = {listed->instance.begin_ns,
                        MAX(listed->instance.end_ns, listed->last_launch_end_ns)};
    int64_t until_ns =
        listed->awaited_issue_ns ? MAX(span.until_ns, own->next_launch_end_ns) : span.until_ns;
    size_t next = spans_find(&own->spans, span.from_ns);
    return (struct instance_faults){
        .incomplete = next < own->spans.count &&
                      own->spans.items[next].from_ns < MIN(until_ns, selected.until_ns),
        .in_gap = !is_mostly_read(&own->interpolated, span_clip(span, selected))};
}

void instances_find_faults(struct host_info *info, const struct listed_instance *instances,
                           size_t count, struct instance_faults *faults)
{
    loss_vec losses = losses_of_host(info, true);
    VEC(struct process_losses) by_process = {0};
    for (size_t i = count; i-- > 0;) {
        uint32_t process = instances[i].instance.process;
        VEC_EXTEND(&by_process, (size_t)process + 1);
        struct process_losses *own = &by_process.items[process];
        if (!own->known)
            *own = losses_of_process(&losses, info, process);
        faults[i] = faults_of(own, &instances[i], info->selected);
        if (instances[i].last_launch_end_ns)
            own->next_launch_end_ns = instances[i].last_launch_end_ns;
    }
    VEC_EACH (own, &by_process) {
        VEC_FREE(&own->spans);
        VEC_FREE(&own->interpolated);
    }
    VEC_FREE(&by_process);
    VEC_FREE(&losses);
}
