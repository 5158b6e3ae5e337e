#include "export/timeline/slices.h"

#include <math.h>

#include "resolve/stream_recording.h"

/* What the launches of one site have in common. */
struct route {
    bool known;
    uint32_t lane, kernel;
};

struct pass {
    struct lanes *lanes;
    const struct export_job *job;
    const struct slice_sink *sink;
    struct row_index index;

    /* Of the current host. */
    const struct host_info *info;
    const struct region_tree *regions;
    VEC(uint32_t) labels;     /* by process */
    VEC(struct route) routes; /* by site */
};

char *process_label(const struct recording *recording, const char *name, double pid, double rank,
                    const char *host)
{
    char *label = isnan(rank) ? copy_string("") : new_string("rank %.0f: ", rank);
    string_append(&label, "%s", *name ? name : "program");
    if (recording->hosts.count > 1)
        string_append(&label, " on %s", host);
    if (!isnan(pid))
        string_append(&label, " (pid %.0f)", pid);
    return label;
}

static uint32_t label_of(struct pass *pass, uint32_t index)
{
    while (pass->labels.count <= index) {
        const struct process_info *process = &pass->info->processes.items[pass->labels.count];
        char *text = process_label(
            pass->job->recording, process->name, process->pid ? (double)process->pid : NAN,
            process->rank == RANK_NONE ? NAN : (double)process->rank, pass->info->host->name);
        VEC_PUSH(&pass->labels, intern_string(&pass->lanes->labels, text));
        free(text);
    }
    return pass->labels.items[index];
}

static uint32_t thread_lane(struct pass *pass, enum lane_kind kind, uint32_t process,
                            uint32_t thread, uint32_t depth)
{
    struct lane lane = {label_of(pass, process), kind, 0, NO_ROW, thread, depth};
    return intern_bytes(&pass->lanes->all, &lane, sizeof lane);
}

static uint32_t lane_of(struct pass *pass, const struct launch_site *site)
{
    const struct launch_config *config = &site->config;
    if (config->device == UNKNOWN_DEVICE)
        return thread_lane(pass, LANE_LOOPS, site->process, config->thread, 0);
    struct lane lane = {.process = label_of(pass, site->process),
                        .kind = LANE_STREAM,
                        .device = config->device,
                        .sensor = row_index_sensor(&pass->index, pass->info, site->sensor),
                        .number = config->stream};
    return intern_bytes(&pass->lanes->all, &lane, sizeof lane);
}

static struct route route_of(struct pass *pass, const struct launch_event *launch)
{
    VEC_EXTEND(&pass->routes, (size_t)launch->site_id + 1);
    struct route *route = &pass->routes.items[launch->site_id];
    if (!route->known)
        *route = (struct route){true, lane_of(pass, launch->site),
                                row_index_kernel(&pass->index, launch->site)};
    return *route;
}

/* Returns false if no part of the span is in the range. Nothing is drawn before the run's start. */
static bool cut_to_range(const struct pass *pass, struct span span, struct slice *slice)
{
    const struct host_info *info = pass->info;
    int64_t begin_ns = info->host->begin_ns;
    *slice = (struct slice){.host = (uint32_t)(info->host - info->recording->hosts.items),
                            .kernel = NO_ROW,
                            .start_ns =
                                MAX(MAX(span.from_ns, info->selected.from_ns), begin_ns) - begin_ns,
                            .end_ns = MIN(span.until_ns, info->selected.until_ns) - begin_ns,
                            .began_earlier = span.from_ns < info->selected.from_ns,
                            .launch_lane = NO_LANE};
    return span.from_ns < info->selected.until_ns &&
           slice->end_ns >= slice->start_ns + slice->began_earlier;
}

static void on_launch(void *context, const struct launch_event *launch)
{
    struct pass *pass = context;
    const struct activity *activity = &launch->activity;
    struct slice slice;
    if (!activity_is_timed(activity) ||
        !cut_to_range(pass, (struct span){activity->start_ns, activity->end_ns}, &slice))
        return;
    struct route route = route_of(pass, launch);
    if (route.kernel == NO_ROW)
        return;
    slice.lane = route.lane;
    slice.kernel = route.kernel;

    const struct launch_origin *origin = &launch->origin;
    int64_t issued_ns = origin->issued_ns - pass->info->host->begin_ns;
    if (origin->issued_ns && issued_ns >= pass->job->options->range.since_ns &&
        lane_at(pass->lanes, slice.lane)->kind == LANE_STREAM) {
        slice.launch_lane =
            thread_lane(pass, LANE_LAUNCHES, launch->site->process, origin->thread, 0);
        /* By the device's clock, a kernel can seem to start before its launch. */
        slice.launch_ns = MIN(issued_ns, slice.start_ns);
    }
    pass->sink->add(pass->sink->context, &slice);
}

static void on_region(void *context, const struct region_instance *instance)
{
    struct pass *pass = context;
    struct slice slice;
    if (!cut_to_range(pass, (struct span){instance->begin_ns, instance->end_ns}, &slice))
        return;
    slice.region = region_tree_name(pass->regions, instance->region);
    slice.lane =
        thread_lane(pass, LANE_REGIONS, instance->process, instance->thread, instance->depth);
    pass->sink->add(pass->sink->context, &slice);
}

static void on_begin_host(void *context, const struct host_info *info,
                          const struct region_tree *regions)
{
    struct pass *pass = context;
    pass->info = info;
    pass->regions = regions;
    pass->labels.count = pass->routes.count = 0;
}

void slices_walk(struct lanes *lanes, const struct export_job *job, const struct profile *profile,
                 const struct slice_sink *sink)
{
    struct pass pass = {lanes, job, sink};
    row_index_build(&pass.index, profile);
    stream_recording(job->recording, job->options->range, (struct progress){0},
                     &(struct event_sink){.launch = on_launch,
                                          .region = on_region,
                                          .begin_host = on_begin_host,
                                          .context = &pass});
    row_index_free(&pass.index);
    VEC_FREE(&pass.labels);
    VEC_FREE(&pass.routes);
}

void lanes_free(struct lanes *lanes)
{
    intern_free(&lanes->all);
    intern_free(&lanes->labels);
}
