/* Hosts go out in blocks, in turn to this process and to each helper. A block is long enough for
 * quick and slow hosts to even out, and short enough for its parcels to fit in memory. */
#include "attribute/workers.h"

#include <unistd.h>

#include "attribute/merge.h"
#include "base/text.h"
#include "source_hash.h"

#define LONGEST_BLOCK 32

static const struct workers *workers;

/* What a helper needs of struct profile_options. */
struct terms {
    int64_t since_ns, until_ns;
    bool has_each, wants_fitted;
    struct calibration calibration;
};

struct fitted {
    double t_s, measured_w, fitted_w;
};

void workers_install(const struct workers *enlisted)
{
    workers = enlisted;
}

bool analysis_has_workers(const struct analysis *analysis)
{
    return workers && workers->helpers && analysis->hosts.count > 1 &&
           !analysis->options->deadline_ns;
}

/* With sizes, so that a recording that still grows is the same to all. */
static void put_files(byte_vec *order, const struct recording *recording,
                      const struct trace_host *host)
{
    bytes_put_unsigned(order, host->files.count);
    VEC_EACH (index, &host->files) {
        const struct trace_file *file = &recording->files.items[*index];
        bytes_put_string(order, basename(file->path));
        bytes_put_unsigned(order, file->size_bytes);
    }
}

/* NULL unless they are all there, whole. */
static struct recording *open_files(struct cursor *order, const char *folder)
{
    size_t count = cursor_count(order);
    struct file_part *parts = new_array(count, sizeof *parts);
    for (size_t i = 0; i < count; i++) {
        parts[i].name = cursor_string(order);
        parts[i].size_bytes = cursor_unsigned(order);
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

static void give_block(const struct analysis *analysis, size_t helper, size_t first, size_t block)
{
    const struct profile_options *options = analysis->options;
    if (first >= analysis->hosts.count)
        return;
    char *folder = realpath(analysis->recording->folder, NULL);
    byte_vec order = {0};
    bytes_put_string(&order, SOURCE_HASH);
    struct terms terms = {options->since_ns, options->until_ns, options->each, options->on_fitted,
                          options->calibration};
    MERGE_PUT(&order, &terms);
    bytes_put_string(&order, options->each ? options->each : "");
    bytes_put_string(&order, folder ? folder : analysis->recording->folder);
    for (size_t i = first; i < MIN(first + block, analysis->hosts.count); i++)
        put_files(&order, analysis->recording, &analysis->recording->hosts.items[i]);
    workers->give(helper, &order);
    VEC_FREE(&order);
    free(folder);
}

static void put_fitted(void *answer, const char *sensor, double t_s, double measured_w,
                       double fitted_w)
{
    bytes_put_unsigned(answer, true);
    bytes_put_string(answer, sensor);
    MERGE_PUT(answer, (&(struct fitted){t_s, measured_w, fitted_w}));
}

static void replay_fitted(struct cursor *answer, const struct profile_options *options,
                          const char *host)
{
    while (cursor_unsigned(answer)) {
        char *sensor = new_string("%s/%s", host, cursor_string(answer));
        struct fitted fitted = {0};
        MERGE_GET(answer, &fitted);
        options->on_fitted(options->context, sensor, fitted.t_s, fitted.measured_w,
                           fitted.fitted_w);
        free(sensor);
    }
}

static void answer_for_host(byte_vec *answer, struct recording *recording,
                            const struct profile_options *options)
{
    struct analysis analysis = analysis_create(recording, options);
    analysis_survey(&analysis, analysis.hosts.items, recording->hosts.items);
    analysis_attribute(&analysis, analysis.hosts.items, recording->hosts.items);
    bytes_put_unsigned(answer, false); /* no more fitted readings */
    merge_pack_host(answer, recording, analysis.hosts.items);
    merge_pack_sums(answer, &analysis);
    analysis_free(&analysis);
}

/* An answer that ends early leaves the other hosts to the asker. */
void worker_serve(const byte_vec *order, byte_vec *answer)
{
    struct cursor in = {order->items, order->items + order->count, false};
    if (!text_equal(cursor_string(&in), SOURCE_HASH))
        return;
    struct terms terms = {0};
    MERGE_GET(&in, &terms);
    const char *each = cursor_string(&in), *folder = cursor_string(&in);
    struct profile_options options = {terms.since_ns,
                                      terms.until_ns,
                                      .each = terms.has_each ? each : NULL,
                                      .calibration = terms.calibration,
                                      .on_fitted = terms.wants_fitted ? put_fitted : NULL,
                                      .context = answer};
    for (struct recording *recording; in.at < in.end && (recording = open_files(&in, folder));) {
        answer_for_host(answer, recording, &options);
        recording_close(recording);
    }
}

static void take_host(struct analysis *analysis, size_t index, struct cursor *answer)
{
    struct host_analysis *host = &analysis->hosts.items[index];
    struct trace_host *source = &analysis->recording->hosts.items[index];
    if (answer->at == answer->end) {
        analysis_survey(analysis, host, source);
        analysis_add_host(analysis, index);
        return;
    }
    analysis_read_metadata(analysis, host, source);
    replay_fitted(answer, analysis->options, source->name);
    merge_host(answer, analysis->recording, host);
    merge_sums(answer, analysis);
    host->instances_until = analysis->places.instances.count;
}

void analysis_run_on_workers(struct analysis *analysis)
{
    size_t hosts = analysis->hosts.count, members = workers->helpers + 1;
    size_t rounds = (hosts - 1) / (members * LONGEST_BLOCK) + 1;
    size_t block = (hosts - 1) / (members * rounds) + 1;
    for (size_t helper = 0; helper < workers->helpers; helper++)
        give_block(analysis, helper, (helper + 1) * block, block);
    bool was_let_down = false;
    for (size_t first = 0; first < hosts; first += block) {
        size_t member = first / block % members;
        byte_vec answer = {0};
        VEC_RESERVE(&answer, 1);
        if (member) {
            workers->take(member - 1, &answer);
            give_block(analysis, member - 1, first + members * block, block);
        }
        struct cursor in = {answer.items, answer.items + answer.count, false};
        for (size_t i = first; i < MIN(first + block, hosts); i++) {
            if (member && in.at == in.end && !was_let_down) {
                workers->tell("some ranks cannot read the recording, or run another build, so the "
                              "first does their work; put both on a shared file system");
                was_let_down = true;
            }
            take_host(analysis, i, &in);
        }
        VEC_FREE(&answer);
    }
}
