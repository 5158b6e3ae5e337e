/* A program starts up until its last kernel has been compiled or loaded, which shows as a long gap
 * before that kernel's first launch. So early events are held back until no such gap can follow. */
#include "advise/timeline/gpu_timeline.h"

#include <math.h>

#include "attribute/replay/holds.h"

#define MIN_LOADING_GAP_NS (5 * NS_PER_MS)
/* A new kernel after this much work belongs to a new phase, such as evaluation. */
#define MAX_STARTUP_WORK_S 2.0
#define MAX_STARTUP_WORK_SHARE 0.15
#define MAX_UNTRACED_STARTUP_NS (500 * NS_PER_MS)
#define MAX_UNDECIDED_EVENTS 200000
#define MAX_BRIEF_S 10e-6 /* most of such a kernel's time is its fixed cost */

static void add_process(struct gpu_timeline *gpu, const struct process_info *process,
                        uint32_t sensor)
{
    VEC_EACH (device, &process->devices) {
        if (device->sensor != sensor)
            continue;
        VEC_EACH (context, &device->contexts) {
            gpu->held.from_ns = MIN(gpu->held.from_ns, context->from_ns);
            int64_t until_ns = MIN(context->until_ns, process->life.until_ns);
            gpu->held.until_ns = MAX(gpu->held.until_ns, MIN(until_ns, process->complete_until_ns));
        }
        VEC_EACH (span, &process->untraced)
            VEC_PUSH(&gpu->waits.unknown, *span);
        VEC_EACH (span, &process->losses)
            VEC_PUSH(&gpu->waits.unknown, *span);
    }
}

void gpu_timeline_open(struct gpu_timeline *gpu, struct evidence *evidence,
                       const struct host_info *info, uint32_t sensor)
{
    *gpu = (struct gpu_timeline){
        .evidence = evidence,
        .held = {TIME_MAX_NS, 0},
        .run_from_ns = info->range.from_ns,
        .startup_limit_s =
            fmin(MAX_STARTUP_WORK_S, MAX_STARTUP_WORK_SHARE * evidence->kernels_s_per_gpu),
        .waits.unknown = holds_of_sensor(info, sensor)};
    VEC_EACH (process, &info->processes)
        add_process(gpu, process, sensor);
    gpu->held = span_clip(gpu->held, info->range);
    spans_join(&gpu->waits.unknown, 0);
}

static void add_work(struct gpu_timeline *gpu, const struct gpu_event *event)
{
    struct evidence *evidence = gpu->evidence;
    if (event_is_launch(event) && event->kind != EVENT_TOOL) {
        struct kernel_facts *kernel = &evidence->kernels.items[event->kernel];
        double seconds = span_seconds(event->span);
        kernel->seconds += seconds;
        kernel->bytes += (double)event->bytes;
        kernel->exposed_s +=
            CLAMP(ns_to_s(event->span.until_ns - gpu->waits.busy_until_ns), 0, seconds);
        /* Launches with few blocks may fill the GPU together. */
        bool is_alone = event->span.from_ns >= gpu->waits.busy_until_ns;
        kernel->small_s += (event->underfilled && is_alone) || seconds < MAX_BRIEF_S ? seconds : 0;
        chain_tracker_add(&gpu->chains, &evidence->chains, evidence->kernels.items, event);
    }
    wait_tracker_add(&gpu->waits, &evidence->waits, event);
}

static void add_startup(struct gpu_timeline *gpu, int64_t work_from_ns)
{
    int64_t context_from_ns = CLAMP(gpu->held.from_ns, gpu->run_from_ns, work_from_ns);
    /* A program launches nothing before its first context. After that, the work may have begun at
     * any untraced moment, as under `record --delay`. */
    struct span with_context = {context_from_ns, work_from_ns};
    if (spans_overlap_ns(&gpu->waits.unknown, with_context) > MAX_UNTRACED_STARTUP_NS)
        return;
    struct startup *startup = &gpu->evidence->startup;
    startup->longest_s = fmax(startup->longest_s, ns_to_s(work_from_ns - gpu->run_from_ns));
    startup->without_context_s += ns_to_s(context_from_ns - gpu->run_from_ns);
    startup->with_context_s += fmax(span_seconds(with_context) - gpu->startup_busy_s, 0);
}

static void end_startup(struct gpu_timeline *gpu)
{
    gpu->has_started = true;
    if (gpu->undecided.count)
        add_startup(gpu, gpu->undecided.items[0].span.from_ns);
    VEC_EACH (event, &gpu->undecided)
        add_work(gpu, event);
    VEC_FREE(&gpu->undecided);
}

static bool is_first_launch(struct gpu_timeline *gpu, const struct gpu_event *event)
{
    if (event->kind != EVENT_WORK)
        return false;
    VEC_EXTEND(&gpu->has_run, (size_t)event->kernel + 1);
    bool is_first = !gpu->has_run.items[event->kernel];
    gpu->has_run.items[event->kernel] = true;
    return is_first;
}

void gpu_timeline_add(struct gpu_timeline *gpu, struct gpu_event *event)
{
    event->is_first = is_first_launch(gpu, event);
    if (gpu->has_started) {
        add_work(gpu, event);
        return;
    }
    if (event->is_first && event->span.from_ns - gpu->last_end_ns >= MIN_LOADING_GAP_NS) {
        gpu->undecided.count = 0;
        gpu->startup_busy_s = gpu->launched_s;
    }
    if (event_is_launch(event)) {
        gpu->last_end_ns = MAX(gpu->last_end_ns, event->span.until_ns);
        gpu->launched_s += span_seconds(event->span);
        gpu->kernels_s += event->kind == EVENT_WORK ? span_seconds(event->span) : 0;
    } else if (!gpu->undecided.count) {
        return;
    }
    VEC_PUSH(&gpu->undecided, *event);
    if (gpu->undecided.count >= MAX_UNDECIDED_EVENTS || gpu->kernels_s > gpu->startup_limit_s)
        end_startup(gpu);
}

void gpu_timeline_close(struct gpu_timeline *gpu)
{
    if (!gpu->has_started)
        end_startup(gpu);
    wait_tracker_end(&gpu->waits, &gpu->evidence->waits, gpu->held);
    chain_tracker_end(&gpu->chains, &gpu->evidence->chains, gpu->evidence->kernels.items);
    VEC_FREE(&gpu->has_run);
}
