#include "export/slices.h"

#include <math.h>

#include "attribute/analysis.h"
#include "base/text.h"
#include "resolve/stream.h"

/* What the launches of one site have in common. */
struct route {
    bool known;
    uint32_t lane, kernel;
};

struct pass {
    struct lanes *lanes;
    const struct export_job *job;
    const struct profile *profile;
    const struct slice_sink *sink;
    struct places places;
    struct intern symbols;
    VEC(uint32_t) kernel_rows; /* by symbol */

    /* Of the host that is being walked. */
    uint32_t host;
    struct host_info info;
    VEC(uint32_t) labels;     /* by process */
    VEC(struct route) routes; /* by site */
};

char *process_label(const struct recording *recording, const struct process_row *process)
{
    char rank[40] = "", pid[40] = "";
    if (!isnan(process->rank))
        snprintf(rank, sizeof rank, "rank %.0f: ", process->rank);
    if (!isnan(process->pid))
        snprintf(pid, sizeof pid, " (pid %.0f)", process->pid);
    bool several_hosts = recording->hosts.count > 1;
    return new_string("%s%s%s%s%s", rank, *process->tally.name ? process->tally.name : "program",
                      several_hosts ? " on " : "", several_hosts ? process->host : "", pid);
}

static uint32_t label_of(struct pass *pass, uint32_t index)
{
    while (pass->labels.count <= index) {
        const struct process_info *process = &pass->info.processes.items[pass->labels.count];
        struct process_row row = {.tally.name = process->name,
                                  .pid = process->pid ? (double)process->pid : NAN,
                                  .rank = process->rank == RANK_NONE ? NAN : (double)process->rank,
                                  .host = pass->info.host->name};
        char *text = process_label(pass->job->recording, &row);
        VEC_PUSH(&pass->labels, intern_string(&pass->lanes->labels, text));
        free(text);
    }
    return pass->labels.items[index];
}

static uint32_t sensor_of(const struct pass *pass, uint32_t process, uint32_t device)
{
    uint32_t sensor = host_info_device_sensor(&pass->info, process, device);
    for (uint32_t i = 0; sensor != NO_SENSOR && i < pass->profile->sensors.count; i++) {
        const struct sensor_row *row = &pass->profile->sensors.items[i];
        if (text_equal(row->id, pass->info.sensors.items[sensor].info.id) &&
            text_equal(row->host, pass->info.host->name))
            return i;
    }
    return NO_ROW;
}

static uint32_t thread_lane(struct pass *pass, enum lane_kind kind, uint32_t process,
                            uint32_t thread, uint32_t depth)
{
    struct lane lane = {label_of(pass, process), kind, 0, NO_ROW, thread, depth};
    return intern_bytes(&pass->lanes->all, &lane, sizeof lane);
}

static uint32_t lane_of(struct pass *pass, const struct timeline_site *site)
{
    const struct launch_config *config = &site->config;
    if (config->device == UNKNOWN_DEVICE)
        return thread_lane(pass, LANE_LOOPS, site->process, config->thread, 0);
    struct lane lane = {.process = label_of(pass, site->process),
                        .kind = LANE_STREAM,
                        .device = config->device,
                        .sensor = sensor_of(pass, site->process, config->device),
                        .number = config->stream};
    return intern_bytes(&pass->lanes->all, &lane, sizeof lane);
}

static struct route route_of(struct pass *pass, const struct timeline_launch *launch)
{
    VEC_EXTEND(&pass->routes, (size_t)launch->site_id + 1);
    struct route *route = &pass->routes.items[launch->site_id];
    if (!route->known) {
        const struct timeline_site *site = launch->site;
        uint32_t symbol = intern_find_string(
            &pass->symbols, site->config.kind == ACTIVITY_PAUSE ? DITHER_ROW : site->name);
        *route = (struct route){true, lane_of(pass, site),
                                symbol == INTERN_ABSENT ? NO_ROW : pass->kernel_rows.items[symbol]};
    }
    return *route;
}

/* Returns false if nothing of the span is in the range. */
static bool cut_to_range(const struct pass *pass, struct span span, struct slice *slice)
{
    const struct profile_options *options = pass->job->options;
    int64_t start_ns = span.from_ns - pass->info.host->begin_ns;
    int64_t until_ns = options->until_ns ? options->until_ns : TIME_MAX_NS;
    *slice = (struct slice){.host = pass->host,
                            .kernel = NO_ROW,
                            .start_ns = MAX(start_ns, options->since_ns),
                            .end_ns = MIN(span.until_ns - pass->info.host->begin_ns, until_ns),
                            .began_earlier = options->since_ns && start_ns < options->since_ns,
                            .launch_lane = NO_LANE};
    return start_ns < until_ns && slice->end_ns >= slice->start_ns + slice->began_earlier;
}

static void take_launch(void *context, const struct timeline_launch *launch)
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

    const struct origin *origin = &launch->origin;
    int64_t issued_ns = origin->issued_ns - pass->info.host->begin_ns;
    if (origin->issued_ns && issued_ns >= pass->job->options->since_ns &&
        lane_at(pass->lanes, slice.lane)->kind == LANE_STREAM) {
        slice.launch_lane =
            thread_lane(pass, LANE_LAUNCHES, launch->site->process, origin->thread, 0);
        /* By the device's clock, a kernel can seem to start before its launch. */
        slice.launch_ns = MIN(issued_ns, slice.start_ns);
    }
    pass->sink->take(pass->sink->context, &slice);
}

static void take_visit(void *context, const struct visit *visit)
{
    struct pass *pass = context;
    struct slice slice;
    if (!cut_to_range(pass, (struct span){visit->begin_ns, visit->end_ns}, &slice))
        return;
    const char *name = pass->places.regions.nodes.items[visit->region].key.name;
    slice.region = *name ? name : UNNAMED;
    slice.lane = thread_lane(pass, LANE_REGIONS, visit->process, visit->thread, visit->depth);
    pass->sink->take(pass->sink->context, &slice);
}

static void walk_slices_of(struct pass *pass, struct trace_host *host)
{
    host_info_build(&pass->info, pass->job->recording, host,
                    (struct span){host->begin_ns, host->end_ns});
    timeline_walk(
        pass->job->recording, host, &pass->info, &pass->places,
        &(struct timeline_client){.launch = take_launch, .visit = take_visit, .context = pass});
    host_info_free(&pass->info);
    VEC_FREE(&pass->labels);
    VEC_FREE(&pass->routes);
}

void slices_walk(struct lanes *lanes, const struct export_job *job, const struct profile *profile,
                 const struct slice_sink *sink)
{
    struct pass pass = {lanes, job, profile, sink};
    for (uint32_t i = 0; i < profile->kernels.count; i++) {
        const struct kernel_row *row = &profile->kernels.items[i];
        if (!isnan(row->tally.calls) &&
            intern_string(&pass.symbols, row->symbol) == pass.kernel_rows.count)
            VEC_PUSH(&pass.kernel_rows, i);
    }
    for (; pass.host < job->recording->hosts.count; pass.host++)
        walk_slices_of(&pass, &job->recording->hosts.items[pass.host]);
    VEC_FREE(&pass.kernel_rows);
    intern_free(&pass.symbols);
    places_free(&pass.places);
}

void lanes_free(struct lanes *lanes)
{
    intern_free(&lanes->all);
    intern_free(&lanes->labels);
}
