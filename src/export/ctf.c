/* Exports the Common Trace Format 1.8 (diamon.org/ctf/v1.8.3): a folder with the metadata, and a
 * stream for each recorder. Every line of `dump` is one event. Times are wall-clock times, so that
 * hosts line up with each other and with LTTng's traces of the same run. */
#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "export/exporter.h"
#include "export/output_file.h"
#include "resolve/event_sequence.h"

#define PACKET_MAGIC 0xc1fc1fc1U
#define PACKET_BYTES (256 << 10)
#define STREAM_PREFIX "recorder_"
#define TRACER "tracer_name = \"ergtrace\";"

#define THREAD_FIELDS "uint32_t process; uint32_t tid; "

/* By enum event_kind. put_fields() writes the same fields in the same order. */
static const struct {
    const char *name, *fields;
} classes[] = {
    [EVENT_METADATA] = {"fact", "string kind; string fields;"},
    [EVENT_SAMPLE] = {"sample", "string sensor; string channel; int64_t value;"},
    [EVENT_ACTIVITY] = {"device",
                        THREAD_FIELDS "string kind; string name; int64_t duration_ns; "
                                      "uint64_t correlation; uint64_t bytes; uint32_t device; "
                                      "uint32_t queue; uint32_t grid[3]; uint32_t block[3];"},
    [EVENT_MARK] = {"mark", THREAD_FIELDS "string kind; string name; uint64_t value;"},
    [EVENT_CALL] = {"call", THREAD_FIELDS "string interface; string name; string result; "
                                          "string kernel; string arguments; int64_t duration_ns; "
                                          "uint64_t correlation; handle_t object; uint64_t bytes; "
                                          "uint32_t failed;"},
};

static const char preamble[] =
    "/* CTF 1.8 */\n"
    "typealias integer { size = 32; align = 8; signed = false; } := uint32_t;\n"
    "typealias integer { size = 64; align = 8; signed = false; } := uint64_t;\n"
    "typealias integer { size = 64; align = 8; signed = true; } := int64_t;\n"
    "typealias integer { size = 64; align = 8; signed = false; base = 16; } := handle_t;\n"
    "trace {\n"
    "    major = 1; minor = 8; byte_order = le;\n"
    "    packet.header := struct { uint32_t magic; uint32_t stream_id; };\n"
    "};\n"
    "env { " TRACER " };\n"
    "clock { name = wall; freq = 1000000000; offset = 0; absolute = true; };\n"
    "typealias integer { size = 64; align = 8; signed = false; map = clock.wall.value; }"
    " := wall_t;\n"
    "stream {\n"
    "    id = 0;\n"
    "    packet.context := struct {\n"
    "        wall_t timestamp_begin; wall_t timestamp_end;\n"
    "        uint64_t content_size; uint64_t packet_size;\n"
    "    };\n"
    "    event.header := struct { uint32_t id; wall_t timestamp; };\n"
    "    event.context := struct { string hostname; int64_t rank; };\n"
    "};\n";

struct packet_head {
    uint32_t magic, stream_id;
    uint64_t begin_ns, end_ns, content_bits, packet_bits;
};

struct stream {
    FILE *file;
    const struct recorder_metadata *recorder;
    int64_t wall_offset_ns;
    struct packet_head head;
    byte_vec events;
};

static void put_32(struct stream *stream, uint32_t number)
{
    bytes_put(&stream->events, &number, sizeof number);
}

static void put_64(struct stream *stream, uint64_t number)
{
    bytes_put(&stream->events, &number, sizeof number);
}

static void put_text(struct stream *stream, const char *text)
{
    char *valid = text_valid_utf8(text ? text : "");
    bytes_put_string(&stream->events, valid);
    free(valid);
}

static void put_work(struct stream *stream, const struct event *event)
{
    const struct activity *activity = &event->work.activity;
    const struct launch_config *config = event->work.config;
    put_64(stream,
           (uint64_t)(activity_is_timed(activity) ? activity->end_ns - activity->start_ns : -1));
    put_64(stream, activity->correlation);
    put_64(stream, activity->bytes);
    put_32(stream, config->device);
    put_32(stream, config->stream);
    bytes_put(&stream->events, config->grid, sizeof config->grid);
    bytes_put(&stream->events, config->block, sizeof config->block);
}

static void put_call(struct stream *stream, const struct event *event)
{
    const struct call_label *label = event->api.label;
    const struct api_call *call = &event->api.call;
    put_text(stream, label->result);
    put_text(stream, label->kernel);
    put_text(stream, event->api.arguments);
    put_64(stream, (uint64_t)(call->end_ns - call->start_ns));
    put_64(stream, call->correlation);
    put_64(stream, call->object);
    put_64(stream, call->bytes);
    put_32(stream, (label->flags & CALL_FAILED) != 0);
}

static void put_fields(struct stream *stream, const struct event *event)
{
    if (event->kind == EVENT_METADATA) {
        char *fields = event_metadata_fields(event);
        put_text(stream, event_kind_name(event));
        put_text(stream, fields);
        free(fields);
        return;
    }
    if (event->kind == EVENT_SAMPLE) {
        put_text(stream, event->name);
        put_text(stream, channel_name(event->sample.channel));
        put_64(stream, (uint64_t)event->sample.value);
        return;
    }
    put_32(stream, event->process);
    put_32(stream, event->thread);
    put_text(stream,
             event->kind == EVENT_CALL ? event->api.label->interface : event_kind_name(event));
    put_text(stream, event->name);
    if (event->kind == EVENT_ACTIVITY)
        put_work(stream, event);
    else if (event->kind == EVENT_CALL)
        put_call(stream, event);
    else
        put_64(stream, event->mark.value);
}

static void end_packet(struct stream *stream)
{
    if (!stream->events.count)
        return;
    stream->head.content_bits = stream->head.packet_bits =
        8 * (sizeof stream->head + stream->events.count);
    fwrite(&stream->head, sizeof stream->head, 1, stream->file);
    fwrite(stream->events.items, 1, stream->events.count, stream->file);
    stream->events.count = 0;
}

static bool put_event(void *context, const struct event *event)
{
    struct stream *stream = context;
    /* Readers reject a stream whose time goes backwards, as it can in a damaged recording. */
    int64_t wall_ns = event->t_ns + stream->wall_offset_ns;
    stream->head.end_ns = (uint64_t)MAX(wall_ns, (int64_t)stream->head.end_ns);
    if (!stream->events.count)
        stream->head.begin_ns = stream->head.end_ns;
    put_32(stream, event->kind);
    put_64(stream, stream->head.end_ns);
    put_text(stream, stream->recorder->host);
    put_64(stream, (uint64_t)stream->recorder->rank);
    put_fields(stream, event);
    if (stream->events.count >= PACKET_BYTES)
        end_packet(stream);
    return !ferror(stream->file);
}

static void write_stream(const struct export_job *job, const struct trace_host *host,
                         uint32_t index, FILE *file)
{
    struct stream stream = {file, &job->recording->files.items[index].recorder, 0, {PACKET_MAGIC}};
    host_wall_offset(job->recording, host, &stream.wall_offset_ns);
    struct span span = time_range_on(job->options->range, host);
    sequence_walk(
        job->recording, host, index,
        &(struct sequence){span.from_ns, span.until_ns, .on_event = put_event, .context = &stream});
    end_packet(&stream);
    VEC_FREE(&stream.events);
}

static void write_metadata(FILE *file)
{
    fputs(preamble, file);
    for (size_t id = 0; id < COUNT_OF(classes); id++)
        fprintf(file,
                "event {\n    name = \"ergtrace:%s\"; id = %zu; stream_id = 0;\n"
                "    fields := struct { %s };\n};\n",
                classes[id].name, id, classes[id].fields);
}

static bool has_our_metadata(const char *folder)
{
    char *path = new_string("%s/metadata", folder), start[sizeof preamble] = "";
    FILE *file = fopen(path, "re");
    free(path);
    if (!file)
        return false;
    bool ours = fread(start, 1, sizeof start - 1, file) > 0 && strstr(start, TRACER);
    fclose(file);
    return ours;
}

/* Readers treat every file in the folder as a stream, so it may hold only an earlier export. */
static bool list_earlier(const char *folder, string_vec *streams, struct error *error)
{
    DIR *listing = opendir(folder);
    bool ours = has_our_metadata(folder), foreign = false;
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        if (ours && text_starts_with(entry->d_name, STREAM_PREFIX))
            VEC_PUSH(streams, copy_string(entry->d_name));
        else if (entry->d_name[0] != '.')
            foreign |= !ours || !text_equal(entry->d_name, "metadata");
    }
    if (listing)
        closedir(listing);
    return !foreign || error_set(error, "%s holds other files; name a new folder with -o", folder);
}

static void remove_surplus(const char *folder, const string_vec *earlier, size_t stream_count)
{
    VEC_EACH (name, earlier) {
        char *path = new_string("%s/%s", folder, *name);
        if (strtoul(*name + strlen(STREAM_PREFIX), NULL, 10) >= stream_count)
            unlink(path);
        free(path);
    }
}

static bool write_ctf(const struct export_job *job, struct error *error)
{
    const char *folder = job->destination;
    if (text_equal(folder, "-"))
        return error_set(error,
                         "--to ctf writes a folder; for text on stdout, use `ergtrace dump`");
    bool made = mkdir(folder, 0777) == 0;
    string_vec earlier = {0};
    list_earlier(folder, &earlier, error);
    struct output output;
    if (!error_is_set(error) && output_open_in(&output, folder, "metadata", error)) {
        write_metadata(output.file);
        output_close(&output, error);
    }
    size_t written = 0;
    VEC_EACH (host, &job->recording->hosts)
        VEC_EACH (index, &host->files) {
            char name[40];
            snprintf(name, sizeof name, STREAM_PREFIX "%zu", written);
            if (error_is_set(error) || !output_open_in(&output, folder, name, error))
                break;
            write_stream(job, host, *index, output.file);
            output_close(&output, error);
            progress_report(&job->options->progress,
                            (double)++written / (double)job->recording->files.count);
        }
    if (!error_is_set(error))
        remove_surplus(folder, &earlier, written);
    else if (made)
        rmdir(folder);
    string_vec_free(&earlier);
    return !error_is_set(error);
}

const struct exporter ctf_exporter = {.name = "ctf", .suffix = "-ctf", .write = write_ctf};
