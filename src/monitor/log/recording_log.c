/* Logs a recording that has only sensors, for `report --by sensor` and `export`. */
#include <sys/stat.h>

#include "base/os/scratch.h"
#include "monitor/log/log.h"
#include "trace/folder.h"
#include "trace/writer.h"

#define FLUSH_PERIOD_NS (700 * NS_PER_MS)
#define CLOCK_PERIOD_NS (10 * NS_PER_S)

struct recording_log {
    struct folder_claim claim;
    struct writer *writer;
    bool has_begun;
    int64_t flushed_ns, clock_noted_ns;
};

static void write_clock(struct recording_log *log)
{
    int64_t now_ns = log->clock_noted_ns = clock_now_ns();
    writer_add_metadata(
        log->writer,
        &(struct metadata){METADATA_CLOCK, .clock = {now_ns, now_ns + clock_wall_offset_ns()}});
}

/* Writes the opening metadata once. It is deferred, since the first file opens before sampling. */
static void begin(struct log_file *file)
{
    struct recording_log *log = file->data;
    const struct monitor_state *state = file->state;
    if (log->has_begun)
        return;
    log->has_begun = true;
    struct recorder_metadata recorder = {.t_ns = state->now_ns,
                                         .host = state->host,
                                         .command = "ergtrace monitor",
                                         .version = ERGTRACE_VERSION,
                                         .rank = RANK_NONE,
                                         .monitored = true};
    writer_add_metadata(log->writer, &(struct metadata){METADATA_RECORDER, .recorder = recorder});
    write_clock(log);
    VEC_EACH (entry, &state->sensors)
        writer_add_metadata(
            log->writer,
            &(struct metadata){METADATA_SENSOR, .sensor = {state->now_ns, entry->sensor->info}});
}

static void recording_add_sample(struct log_file *file, size_t sensor, enum channel channel,
                                 struct sample sample)
{
    begin(file);
    writer_add_sample(((struct recording_log *)file->data)->writer,
                      file->state->sensors.items[sensor].sensor->info.id, channel, sample);
}

/* After a rotation, the new file starts with the latest value of each channel. */
static void repeat_last_samples(struct log_file *file)
{
    for (size_t i = 0; i < file->state->sensors.count; i++)
        for (enum channel channel = 0; channel < CHANNEL_COUNT; channel++) {
            struct sample last = file->state->sensors.items[i].last[channel];
            if (last.t_ns && last.value != NO_VALUE && channel != CHANNEL_FAILED_READS)
                recording_add_sample(file, i, channel, last);
        }
}

static bool recording_log_open(struct log_file *file, struct error *error)
{
    struct recording_log log = {0};
    struct job_identity identity = {"", "", file->state->host, RANK_NONE};
    if (!folder_claim(file->path, &identity, &log.claim, error))
        return false;
    if (!(log.writer = writer_create(log.claim.path, error))) {
        folder_withdraw(file->path, &log.claim);
        folder_claim_free(&log.claim);
        return false;
    }
    if (log.claim.kept_as) {
        char *message = new_string("the earlier recording is now %s", log.claim.kept_as);
        file->options->tell(message);
        free(message);
    }
    file->data = copy_array(&log, 1, sizeof log);
    repeat_last_samples(file);
    return true;
}

static bool recording_flush(struct log_file *file, struct error *error)
{
    struct recording_log *log = file->data;
    int64_t now_ns = clock_now_ns();
    if (now_ns - log->flushed_ns < FLUSH_PERIOD_NS)
        return true;
    log->flushed_ns = now_ns;
    begin(file);
    if (now_ns - log->clock_noted_ns >= CLOCK_PERIOD_NS)
        write_clock(log);
    bool written = writer_flush(log->writer, error);
    struct stat status;
    if (stat(log->claim.path, &status) == 0)
        file->bytes = status.st_size;
    return written;
}

static bool recording_log_close(struct log_file *file, int64_t end_ns, struct error *error)
{
    struct recording_log *log = file->data;
    begin(file);
    write_clock(log);
    writer_add_metadata(log->writer, &(struct metadata){METADATA_END, .end = {end_ns, 0}});
    bool written = writer_close(log->writer, error);
    folder_claim_free(&log->claim);
    free(log);
    return written;
}

static void recording_remove(const char *path)
{
    scratch_remove(copy_string(path));
}

const struct log_format recording_format = {
    .suffix = ".erg",
    .open = recording_log_open,
    .add_sample = recording_add_sample,
    .flush = recording_flush,
    .close = recording_log_close,
    .remove = recording_remove,
};
