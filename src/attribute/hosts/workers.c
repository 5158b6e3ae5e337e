/* Hosts are assigned in blocks, round robin over the leader and the workers. A block is long enough
 * for quick and slow hosts to even out, and short enough for its results to fit in memory. */
#include "attribute/hosts/workers.h"

#include <unistd.h>

#include "attribute/attribution_sink.h"
#include "attribute/hosts/merge.h"
#include "attribute/threads/thread_limit.h"
#include "base/text.h"
#include "resolve/sensor_survey.h"
#include "source_hash.h"

#define MAX_BLOCK_HOSTS 32

static const struct workers *workers;

/* What a worker needs of struct analysis_options. */
struct request_options {
    struct time_range range;
    bool has_each, wants_fitted;
    struct calibration calibration;
};

struct fitted {
    double t_s, measured_w, fitted_w;
};

void workers_install(const struct workers *installed)
{
    workers = installed;
}

/* The sizes make all processes read the same bytes of a recording that still grows. */
static void put_files(byte_vec *request, const struct recording *recording,
                      const struct trace_host *host)
{
    bytes_put_unsigned(request, host->files.count);
    VEC_EACH (index, &host->files) {
        const struct trace_file *file = &recording->files.items[*index];
        bytes_put_string(request, basename(file->path));
        bytes_put_unsigned(request, file->size_bytes);
    }
}

/* Returns NULL if a file is missing or shorter than the leader saw it. */
static struct recording *open_files(struct cursor *request, const char *folder)
{
    size_t count = cursor_count(request);
    struct file_part *parts = new_array(count, sizeof *parts);
    for (size_t i = 0; i < count; i++) {
        parts[i].name = cursor_string(request);
        parts[i].size_bytes = cursor_unsigned(request);
    }
    struct recording *recording = recording_open_files(folder, parts, count, &(struct error){""});
    bool whole = recording && recording->hosts.count == 1;
    for (size_t i = 0; whole && i < count; i++)
        whole = recording->files.items[i].size_bytes == parts[i].size_bytes;
    if (recording && !whole)
        recording_close(recording);
    free(parts);
    return whole ? recording : NULL;
}

static void put_borrowed(byte_vec *request, const measured_launch_vec *borrowed)
{
    bytes_put_unsigned(request, borrowed->count);
    VEC_EACH (launch, borrowed) {
        MERGE_PUT(request, launch);
        bytes_put_string(request, launch->kernel);
        bytes_put_string(request, launch->model);
    }
}

static void get_borrowed(struct cursor *request, measured_launch_vec *borrowed)
{
    for (size_t left = cursor_count(request); left; left--) {
        struct measured_launch launch = {0};
        MERGE_GET(request, &launch);
        launch.kernel = cursor_string(request);
        launch.model = cursor_string(request);
        VEC_PUSH(borrowed, launch);
    }
}

static void send_block(const struct analysis *analysis, size_t worker, size_t first, size_t block)
{
    const struct analysis_options *options = analysis->options;
    if (first >= analysis->hosts.count)
        return;
    char *folder = realpath(analysis->recording->folder, NULL);
    byte_vec request = {0};
    bytes_put_string(&request, SOURCE_HASH);
    struct request_options wanted = {options->range, options->each, options->on_fitted,
                                     options->calibration};
    MERGE_PUT(&request, &wanted);
    bytes_put_string(&request, options->each ? options->each : "");
    bytes_put_string(&request, folder ? folder : analysis->recording->folder);
    put_borrowed(&request, &options->borrowed);
    for (size_t i = first; i < MIN(first + block, analysis->hosts.count); i++)
        put_files(&request, analysis->recording, &analysis->recording->hosts.items[i]);
    workers->send(worker, &request);
    VEC_FREE(&request);
    free(folder);
}

static void put_fitted(void *reply, const char *sensor, double t_s, double measured_w,
                       double fitted_w)
{
    bytes_put_unsigned(reply, true);
    bytes_put_string(reply, sensor);
    MERGE_PUT(reply, (&(struct fitted){t_s, measured_w, fitted_w}));
}

static void replay_fitted(struct cursor *reply, const struct analysis_options *options,
                          const char *host)
{
    while (cursor_unsigned(reply)) {
        char *sensor = new_string("%s/%s", host, cursor_string(reply));
        struct fitted fitted = {0};
        MERGE_GET(reply, &fitted);
        options->on_fitted(options->context, sensor, fitted.t_s, fitted.measured_w,
                           fitted.fitted_w);
        free(sensor);
    }
}

static void serve_host(byte_vec *reply, struct recording *recording,
                       const struct analysis_options *options)
{
    struct analysis analysis = analysis_create(recording, options);
    VEC_EXTEND(&analysis.hosts, 1);
    host_info_build(&analysis.hosts.items->info, recording, recording->hosts.items, options->range);
    sensor_survey(&analysis.hosts.items->info, 0);
    attribute_host(&analysis, analysis.hosts.items);
    bytes_put_unsigned(reply, false); /* no more fitted readings */
    merge_pack_host(reply, recording, analysis.hosts.items);
    merge_pack_sums(reply, &analysis);
    analysis_free(&analysis);
}

/* If the reply ends early, the leader attributes the remaining hosts itself. */
void worker_serve(const byte_vec *request, byte_vec *reply)
{
    struct cursor in = {request->items, request->items + request->count, false};
    if (!text_equal(cursor_string(&in), SOURCE_HASH))
        return;
    thread_limit_share_cores();
    struct request_options wanted = {0};
    MERGE_GET(&in, &wanted);
    const char *each = cursor_string(&in), *folder = cursor_string(&in);
    struct analysis_options options = {
        wanted.range, .each = wanted.has_each ? each : NULL, .calibration = wanted.calibration,
        .on_fitted = wanted.wants_fitted ? put_fitted : NULL, .context = reply};
    get_borrowed(&in, &options.borrowed);
    for (struct recording *recording; in.at < in.end && (recording = open_files(&in, folder));) {
        serve_host(reply, recording, &options);
        recording_close(recording);
    }
    VEC_FREE(&options.borrowed);
}

static void add_host(struct analysis *analysis, struct host_analysis *host, struct cursor *reply)
{
    if (reply->at == reply->end) {
        sensor_survey(&host->info, 0);
        attribute_and_merge(analysis, host);
        return;
    }
    replay_fitted(reply, analysis->options, host->info.host->name);
    merge_host(reply, analysis->recording, host);
    merge_sums(reply, analysis, host);
}

bool workers_run_analysis(struct analysis *analysis)
{
    if (!workers || !workers->count || analysis->hosts.count < 2 ||
        analysis->options->deadline_ns || analysis->recording->joint)
        return false;
    thread_limit_share_cores();
    size_t hosts = analysis->hosts.count, members = workers->count + 1;
    size_t rounds = (hosts - 1) / (members * MAX_BLOCK_HOSTS) + 1;
    size_t block = (hosts - 1) / (members * rounds) + 1;
    for (size_t worker = 0; worker < workers->count; worker++)
        send_block(analysis, worker, (worker + 1) * block, block);
    bool warned = false;
    for (size_t first = 0; first < hosts; first += block) {
        size_t member = first / block % members;
        byte_vec reply = {0};
        VEC_RESERVE(&reply, 1);
        if (member) {
            workers->receive(member - 1, &reply);
            send_block(analysis, member - 1, first + members * block, block);
        }
        struct cursor in = {reply.items, reply.items + reply.count, false};
        for (size_t i = first; i < MIN(first + block, hosts); i++) {
            if (member && in.at == in.end && !warned) {
                workers->tell("some ranks cannot read the recording, or run another build, so the "
                              "first does their work; put both on a shared file system");
                warned = true;
            }
            add_host(analysis, &analysis->hosts.items[i], &in);
        }
        VEC_FREE(&reply);
    }
    return true;
}
