#include "top/figures/watcher.h"

#include <math.h>

#include "base/os/stop_signal.h"
#include "report/profile_build.h"
#include "report/registry.h"
#include "report/tree/tree_row.h"
#include "top/figures/power_history.h"
#include "top/figures/profile_rows.h"

#define GRAPH_WINDOWS 6 /* the graph is so many windows long */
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
    struct run_status status = {.begin_ns = first->begin_ns};
    VEC_EACH (host, &recording->hosts)
        status.length_ns = MAX(status.length_ns, host->end_ns - host->begin_ns);
    SET_TEXT(status.command, "%s", recording->files.items[first->files.items[0]].recorder.command);
    enum recording_state state = recording_state(recording);
    if (state == RECORDING_RUNNING)
        status.state = status.length_ns > 0 ? RUN_RUNNING : RUN_WAITING;
    else
        status.state = state == RECORDING_ENDED ? RUN_ENDED : RUN_KILLED;
    return status;
}

static struct recording *open_recording(struct watcher *watcher)
{
    struct error error = {""};
    struct recording *recording = recording_open(watcher->paths[0], &error);
    if (recording)
        watcher->status = status_of(recording);
    watcher->status.problem = error;
    return recording;
}

bool watcher_find_recording(struct watcher *watcher)
{
    for (int attempt = 0; attempt < FIND_ATTEMPTS && !stop_asked_ns(); attempt++) {
        struct recording *recording = open_recording(watcher);
        if (recording) {
            recording_close(recording);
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
        recording_close(watcher->recording);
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

/* The end of the window, from the start of the run. A pin may lie before the start, once the
 * recorder has deleted its oldest pieces. */
static int64_t until_of(const struct run_status *status, struct query query)
{
    if (!query.pin_ns)
        return status->length_ns;
    int64_t until_ns = query.pin_ns - status->begin_ns;
    return MIN(until_ns > 0 ? until_ns : MAX(query.last_ns, NS_PER_S), status->length_ns);
}

static bool has_same_window(const struct watcher *watcher, const struct recording *recording,
                            struct query query)
{
    if (!watcher->profile || query.last_ns != watcher->query.last_ns ||
        watcher->recording->hosts.items[0].begin_ns != watcher->status.begin_ns ||
        until_of(&watcher->status, query) != watcher->window.until_ns)
        return false;
    /* What is added to a recording does not concern a window that is held still. */
    return query.pin_ns || (recording->fingerprint == watcher->recording->fingerprint &&
                            status_of(watcher->recording).state == watcher->status.state);
}

/* Takes the recording. */
static void load_profile(struct watcher *watcher, struct recording *recording, struct query query)
{
    drop_profile(watcher);
    const struct run_status *status = &watcher->status;
    int64_t until_ns = until_of(status, query);
    bool at_end = until_ns == status->length_ns,
         from_start = !query.last_ns || query.last_ns >= until_ns;
    struct time_range range = {.last_ns = from_start ? 0 : query.last_ns};
    if (!at_end)
        range = (struct time_range){from_start ? 0 : until_ns - query.last_ns, until_ns};
    watcher->options = (struct analysis_options){
        .range = range,
        .region_kernels = true,
        .progress = {watcher->on_progress ? report_progress : NULL, watcher}};
    watcher->recording = recording;
    watcher->profile = profile_load(recording, &watcher->options);
    /* The cache lacks the regions' kernels. */
    if (watcher->profile->cached && region_rows(watcher->profile)->count) {
        profile_free(watcher->profile);
        watcher->profile = profile_build(recording, &watcher->options);
    }
    int64_t length_ns = llround(watcher->profile->run.seconds * 1e9);
    watcher->window = (struct span){MAX(until_ns - length_ns, 0), until_ns};
    watcher->window_is_cut = !from_start || !at_end || status->state != RUN_ENDED;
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
static struct span graph_span(struct span window, int64_t run_ns)
{
    int64_t window_ns = window.until_ns - window.from_ns;
    int64_t length_ns = window_ns > run_ns / GRAPH_WINDOWS ? run_ns : GRAPH_WINDOWS * window_ns;
    int64_t from_ns = CLAMP(window.from_ns - (length_ns - window_ns) / 2, 0, run_ns - length_ns);
    return (struct span){from_ns, from_ns + length_ns};
}

static struct snapshot *make_snapshot(const struct watcher *watcher)
{
    struct recording *recording = watcher->recording;
    const struct trace_host *first = &recording->hosts.items[0];
    struct snapshot *snapshot = snapshot_create();
    snapshot->begin_ns = first->begin_ns;
    snapshot->window = watcher->window;
    snapshot->last_ns = watcher->query.last_ns;
    snapshot->host = snapshot_text(snapshot, first->name);
    int64_t offset_ns;
    snapshot->wall_until_s =
        host_wall_offset(recording, first, &offset_ns)
            ? ns_to_s(offset_ns) + ns_to_s(first->begin_ns) + ns_to_s(watcher->window.until_ns)
            : NAN;
    snapshot->has_requests = watcher->query.with_requests;
    snapshot_add_profile(snapshot, watcher->profile, watcher->window_is_cut);
    if (watcher->query.with_power)
        power_history_read(&snapshot->power, recording,
                           graph_span(watcher->window, status_of(recording).length_ns));
    return snapshot;
}

struct snapshot *watcher_refresh(struct watcher *watcher, struct query query)
{
    struct recording *recording = open_recording(watcher);
    if (!recording)
        return NULL;
    watcher->abandoned = false;
    bool is_same = has_same_window(watcher, recording, query);
    if (is_same || watcher->status.state == RUN_WAITING)
        recording_close(recording);
    else
        load_profile(watcher, recording, query);
    bool lacks_requests = query.with_requests && !watcher->query.with_requests;
    if (watcher->status.state == RUN_WAITING || (is_same && !lacks_requests))
        return NULL;
    bool failed = lacks_requests && !watcher->abandoned && !prepare_requests(watcher);
    if (failed || watcher->abandoned) {
        drop_profile(watcher);
        return NULL;
    }
    watcher->query.with_requests |= query.with_requests;
    watcher->query.with_power = query.with_power;
    return make_snapshot(watcher);
}
