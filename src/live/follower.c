#include "live/follower.h"

#include "attribute/live/live_analysis.h"
#include "report/profile_build.h"
#include "report/registry.h"
#include "trace/folder.h"

/* Each range of the counters fits a cost model of its own to its steps. */
#define MIN_COUNTED_NS (5 * NS_PER_S)

/* NULL if a later recording has taken the folder. */
static struct trace_host *host_of(struct recording *recording, pid_t recorder_pid)
{
    VEC_EACH (host, &recording->hosts)
        VEC_EACH (index, &host->files) {
            const struct trace_file *file = &recording->files.items[*index];
            if (file->running && folder_read_label(trace_file_name(file)).pid == recorder_pid)
                return host;
        }
    return NULL;
}

static void count(struct follower *follower, struct recording *recording, struct trace_host *own,
                  int64_t until_ns)
{
    VEC_EACH (host, &recording->hosts)
        if (host->running)
            until_ns = MIN(until_ns, own->begin_ns + host->end_ns - host->begin_ns);
    struct span span = {MAX(follower->counted_until_ns, own->begin_ns), until_ns};
    if (span.until_ns - span.from_ns < MIN_COUNTED_NS)
        return;
    struct analysis_options options = {.range = time_range_of(span, own), .without_symbols = true};
    struct profile *profile = profile_load(recording, &options);
    struct error error = {""};
    if (profile->serving.present)
        tenant_view.prepare(profile, &(struct view_request){recording, options.range,
                                                            .options = &options, .error = &error});
    pthread_mutex_lock(&follower->lock);
    run_counters_add(follower->counters, profile);
    pthread_mutex_unlock(&follower->lock);
    profile_free(profile);
    follower->counted_until_ns = span.until_ns;
}

int64_t follower_update(struct follower *follower)
{
    int64_t began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    struct recording *recording = recording_open(follower->folder, &(struct error){""});
    int64_t opening_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;
    struct trace_host *host = recording ? host_of(recording, follower->recorder_pid) : NULL;
    if (host) {
        int64_t fitted_until_ns = host->begin_ns + live_update(recording, host);
        if (follower->counters)
            count(follower, recording, host, fitted_until_ns);
    }
    if (recording)
        recording_close(recording);
    return opening_ns;
}
