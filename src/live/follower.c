#include "live/follower.h"

#include "attribute/live/live_analysis.h"
#include "report/profile_build.h"
#include "report/registry.h"
#include "report/serving/serving_build.h"
#include "trace/folder.h"

/* Each range of the counters fits a cost model of its own to its steps. */
#define MIN_COUNTED_NS (5 * NS_PER_S)
/* Each host's times count from its own start, so the counters would skip a late host's first
 * seconds. They wait this long for all ranks. */
#define MAX_RANK_DELAY_NS (60 * NS_PER_S)

/* NULL if a later recording has taken the folder. */
static struct trace_host *host_of(struct recording *recording, const struct follower *follower)
{
    VEC_EACH (host, &recording->hosts)
        VEC_EACH (index, &host->files) {
            const struct trace_file *file = &recording->files.items[*index];
            struct file_label label = folder_read_label(trace_file_name(file));
            if (file->running && label.pid == follower->recorder_pid &&
                (!follower->host || folder_label_is_of_host(&label, follower->host)))
                return host;
        }
    return NULL;
}

/* NULL unless the folder holds the recorder's running file. */
static struct recording *open_own(const struct follower *follower, const char *folder)
{
    struct recording *recording = recording_open(folder, &(struct error){""});
    if (!recording || host_of(recording, follower))
        return recording;
    recording_close(recording);
    return NULL;
}

/* A later `record` with the same folder moves the files aside, where they go on growing. */
static struct recording *find_own(struct follower *follower)
{
    struct recording *recording = open_own(follower, follower->folder);
    if (recording)
        return recording;
    string_vec backups = folder_list_backups(follower->folder, follower->recorder_pid);
    VEC_EACH (backup, &backups)
        if (!recording && (recording = open_own(follower, *backup))) {
            snprintf(follower->backup, sizeof follower->backup, "%s", *backup);
            follower->folder = follower->backup;
        }
    string_vec_free(&backups);
    return recording;
}

static bool waits_for_ranks(const struct recording *recording, const struct trace_host *own)
{
    return recording->files.items[0].recorder.ranks > (int64_t)recording->files.count &&
           own->end_ns - own->begin_ns < MAX_RANK_DELAY_NS;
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
    struct analysis_options options = {.range = time_range_of(span, own),
                                       .without_symbols = true,
                                       .without_recent_requests = true};
    struct profile *profile = profile_load(recording, &options);
    if (profile->uses_live_cache)
        serving_build(profile, recording, &options);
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
    struct recording *recording = find_own(follower);
    int64_t opening_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;
    if (recording) {
        struct trace_host *host = host_of(recording, follower);
        int64_t fitted_until_ns = host->begin_ns + live_update(recording, host);
        if (follower->counters && !waits_for_ranks(recording, host))
            count(follower, recording, host, fitted_until_ns);
        recording_close(recording);
    }
    return opening_ns;
}
