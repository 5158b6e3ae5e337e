#include "top/figures/watcher.h"

#include <math.h>

#include "base/os/stop_signal.h"
#include "report/jobs/job_profile.h"
#include "report/profile_build.h"
#include "report/registry.h"
#include "report/tree/tree_row.h"
#include "top/figures/power_history.h"
#include "top/figures/profile_rows.h"

#define GRAPH_WINDOWS 6                     /* the graph is so many windows long */
#define MAX_LIVE_GRAPH_NS (3600 * NS_PER_S) /* since each refresh reads it again */
#define FIND_ATTEMPTS 20
#define FIND_PAUSE_NS (100 * NS_PER_MS)

const char *const run_state_labels[] = {[RUN_WAITING] = "waiting",
                                        [RUN_RUNNING] = "running",
                                        [RUN_ENDED] = "ended",
                                        [RUN_KILLED] = "killed",
                                        NULL};

static struct run_status status_of(const struct recording *recording)
{
    const struct trace_host *first = &recording->hosts.items[0];
    struct run_status status = {.begin_ns = host_origin_ns(first), .kept_from_ns = TIME_MAX_NS};
    VEC_EACH (host, &recording->hosts) {
        struct span kept = time_range_recorded_on((struct time_range){0}, host);
        status.kept_from_ns = MIN(status.kept_from_ns, kept.from_ns - host_origin_ns(host));
        status.length_ns = MAX(status.length_ns, kept.until_ns - host_origin_ns(host));
    }
    if (has_several_jobs(recording))
        SET_TEXT(status.command, "%zu jobs", recording->joint->jobs.count);
    else
        SET_TEXT(status.command, "%s",
                 recording->files.items[first->files.items[0]].recorder.command);
    enum recording_state state = recording_state(recording);
    if (state == RECORDING_RUNNING)
        status.state = status.length_ns > status.kept_from_ns ? RUN_RUNNING : RUN_WAITING;
    else
        status.state = state == RECORDING_ENDED ? RUN_ENDED : RUN_KILLED;
    return status;
}

static struct recording *open_recording(struct watcher *watcher, bool with_jobs)
{
    struct error error = {""};
    struct recording *recording = with_jobs || watcher->paths[1]
                                      ? recording_open_jobs(watcher->paths, &error)
                                      : recording_open(watcher->paths[0], &error);
    if (recording)
        watcher->status = status_of(recording);
    watcher->status.problem = error;
    return recording;
}

static void close_recording(struct recording *recording)
{
    (recording->joint ? recording_close_jobs : recording_close)(recording);
}

bool watcher_find_recording(struct watcher *watcher)
{
    for (int attempt = 0; attempt < FIND_ATTEMPTS && !stop_asked_ns(); attempt++) {
        struct recording *recording = open_recording(watcher, false);
        if (recording) {
            close_recording(recording);
            return true;
        }
        clock_sleep_ns(FIND_PAUSE_NS);
    }
    return false;
}

static void drop_profile(struct watcher *watcher)
{
    if (watcher->profile)
        profile_free(watcher->profile);
    if (watcher->recording)
        close_recording(watcher->recording);
    watcher->profile = NULL;
    watcher->recording = NULL;
}

void watcher_free(struct watcher *watcher)
{
    drop_profile(watcher);
}

static void report_progress(void *context, double fraction_done)
{
    struct watcher *watcher = context;
    if (watcher->abandoned || watcher->on_progress(watcher->context, fraction_done))
        return;
    watcher->abandoned = true;
    watcher->options.deadline_ns = 1; /* long past */
}

/* The end of the window, from the start of the run. A pin may lie in pieces that are gone. */
static int64_t until_of(const struct run_status *status, struct query query)
{
    int64_t until_ns = query.pin_ns ? query.pin_ns - status->begin_ns : status->length_ns;
    if (until_ns <= status->kept_from_ns)
        until_ns = status->kept_from_ns + MAX(query.last_ns, NS_PER_S);
    return MIN(until_ns, status->length_ns);
}

static bool has_same_fit(const struct watcher *watcher, const struct recording *recording,
                         struct query query)
{
    if (!watcher->profile)
        return false;
    struct run_status earlier = status_of(watcher->recording);
    if (query.last_ns != watcher->query.last_ns ||
        !recording->joint != !watcher->recording->joint ||
        earlier.begin_ns != watcher->status.begin_ns ||
        until_of(&watcher->status, query) != watcher->window.until_ns)
        return false;
    /* What is added to a recording does not concern a window that is held still. */
    return query.pin_ns || (recording->fingerprint == watcher->recording->fingerprint &&
                            earlier.state == watcher->status.state);
}

/* Returns NULL if no job ran in the range. */
static struct profile *profile_of(struct recording *recording,
                                  const struct analysis_options *options, struct error *error)
{
    if (recording->joint)
        return job_profile_build(recording, options, error);
    struct profile *profile = profile_load(recording, options);
    if (!profile->cached || !region_rows(profile)->count)
        return profile;
    /* The cache lacks the regions' kernels. */
    profile_free(profile);
    return profile_build(recording, options);
}

/* Takes the recording. */
static void load_profile(struct watcher *watcher, struct recording *recording, struct query query)
{
    drop_profile(watcher);
    struct run_status *status = &watcher->status;
    int64_t until_ns = until_of(status, query);
    int64_t since_ns = query.last_ns ? MAX(until_ns - query.last_ns, 0) : 0;
    bool at_end = until_ns == status->length_ns;
    watcher->options = (struct analysis_options){
        .range = at_end ? (struct time_range){.last_ns = since_ns ? query.last_ns : 0}
                        : (struct time_range){since_ns, until_ns},
        .region_kernels = true,
        .progress = {watcher->on_progress ? report_progress : NULL, watcher}};
    watcher->recording = recording;
    watcher->profile = profile_of(recording, &watcher->options, &status->problem);
    watcher->window = (struct span){MAX(since_ns, status->kept_from_ns), until_ns};
    watcher->window_is_cut = watcher->window.from_ns || !at_end || status->state != RUN_ENDED;
    watcher->query = (struct query){query.last_ns, query.pin_ns};
}

static bool prepare_requests(struct watcher *watcher)
{
    struct view_request request = {.recording = watcher->recording,
                                   .range = watcher->options.range,
                                   .options = &watcher->options,
                                   .error = &watcher->status.problem};
    request_view.prepare(watcher->profile, &request);
    if (profile_table(watcher->profile, request_view.tables[0]).row_count)
        tenant_view.prepare(watcher->profile, &request);
    return !error_is_set(request.error);
}

/* The window is in the middle of the graph, as far as the run allows. */
static struct span graph_span(struct span window, struct run_status status)
{
    int64_t window_ns = window.until_ns - window.from_ns;
    int64_t run_ns = status.length_ns - status.kept_from_ns;
    int64_t length_ns = window_ns > run_ns / GRAPH_WINDOWS ? run_ns : GRAPH_WINDOWS * window_ns;
    length_ns = status.state == RUN_RUNNING ? MIN(length_ns, MAX_LIVE_GRAPH_NS) : length_ns;
    int64_t until_ns = CLAMP(window.until_ns + MAX(length_ns - window_ns, 0) / 2,
                             status.kept_from_ns + length_ns, status.length_ns);
    return (struct span){until_ns - length_ns, until_ns};
}

static struct snapshot *make_snapshot(const struct watcher *watcher, bool with_power)
{
    struct recording *recording = watcher->recording;
    const struct trace_host *first = &recording->hosts.items[0];
    struct snapshot *snapshot = snapshot_create();
    snapshot->begin_ns = host_origin_ns(first);
    snapshot->window = watcher->window;
    snapshot->last_ns = watcher->query.last_ns;
    snapshot->host = snapshot_text(snapshot, first->name);
    int64_t offset_ns;
    snapshot->wall_until_s =
        host_wall_offset(recording, first, &offset_ns)
            ? ns_to_s(offset_ns) + ns_to_s(snapshot->begin_ns) + ns_to_s(watcher->window.until_ns)
            : NAN;
    snapshot->has_requests = watcher->query.with_requests;
    snapshot_add_profile(snapshot, watcher->profile, recording->joint, watcher->window_is_cut);
    if (with_power)
        power_history_read(&snapshot->power, recording,
                           graph_span(watcher->window, status_of(recording)));
    return snapshot;
}

struct snapshot *watcher_refresh(struct watcher *watcher, struct query query)
{
    struct recording *recording = open_recording(watcher, query.with_jobs);
    if (!recording)
        return NULL;
    watcher->abandoned = false;
    bool is_same = has_same_fit(watcher, recording, query);
    if (is_same || watcher->status.state == RUN_WAITING)
        close_recording(recording);
    else
        load_profile(watcher, recording, query);
    bool lacks_requests = query.with_requests && !watcher->query.with_requests;
    if (watcher->status.state == RUN_WAITING || (is_same && !lacks_requests))
        return NULL;
    bool failed =
        !watcher->profile || (lacks_requests && !watcher->abandoned && !prepare_requests(watcher));
    if (failed || watcher->abandoned) {
        drop_profile(watcher);
        return NULL;
    }
    watcher->query.with_requests |= query.with_requests;
    return make_snapshot(watcher, query.with_power);
}
