#include "monitor/log/log.h"

#include <sys/stat.h>
#include <unistd.h>

struct log {
    const struct log_format *format;
    struct log_file file;
    bool is_open;
    struct error *error;
    char *stem;       /* of dated file names; NULL if the name is used as given */
    string_vec paths; /* this run's files that are kept, oldest first */
    int64_t period;   /* the rotation period in which the file was opened */
};

char *log_dated_path(const char *stem, time_t when, const char *suffix)
{
    char date[32];
    struct tm local;
    strftime(date, sizeof date, "%Y%m%d-%H%M%S", localtime_r(&when, &local));
    char *path = new_string("%s-%s%s", stem, date, suffix);
    /* Names within a second must sort in order, and not reuse one that --keep deleted. */
    static time_t last_when;
    static unsigned serial;
    serial = when == last_when ? serial + 1 : 0;
    last_when = when;
    for (; serial || access(path, F_OK) == 0; serial++) {
        free(path);
        path = new_string("%s-%s_%03u%s", stem, date, serial, suffix);
        if (access(path, F_OK) != 0)
            break;
    }
    return path;
}

bool log_is_recording(const char *output)
{
    return text_ends_with(output, ".erg") || text_ends_with(output, ".erg/");
}

static bool is_folder(const char *output)
{
    struct stat status;
    return text_ends_with(output, "/") || (stat(output, &status) == 0 && S_ISDIR(status.st_mode));
}

static char *stem_of(const struct log *log)
{
    const struct monitor_options *options = log->file.options;
    const char *output = options->output;
    int length = (int)strlen(output) - text_ends_with(output, "/");
    if (!log_is_recording(output) && is_folder(output)) {
        mkdir(output, 0777); /* a failure is reported when the file is opened */
        return new_string("%.*s/ergtrace-%s", length, output, log->file.state->host);
    }
    if (!options->rotate_ns && !options->rotate_bytes)
        return NULL;
    if (log_is_recording(output) || text_ends_with(output, log->format->suffix))
        length -= (int)strlen(log->format->suffix);
    return new_string("%.*s", length, output);
}

static void open_next(struct log *log)
{
    const struct monitor_options *options = log->file.options;
    time_t now = (log->file.state->now_ns ? log->file.state->now_ns + clock_wall_offset_ns()
                                          : clock_read_ns(CLOCK_REALTIME)) /
                 NS_PER_S;
    VEC_PUSH(&log->paths, log->stem ? log_dated_path(log->stem, now, log->format->suffix)
                                    : copy_string(options->output));
    log->file.path = *VEC_LAST(&log->paths);
    log->file.bytes = 0;
    log->is_open = log->format->open(&log->file, log->error);
    if (!log->is_open || log->paths.count <= MAX(options->keep, 1))
        return;
    if (options->keep)
        log->format->remove(log->paths.items[0]);
    free(log->paths.items[0]);
    VEC_DROP_FRONT(&log->paths, 1);
}

struct log *log_open(const struct monitor_options *options, const struct monitor_state *state,
                     struct error *error)
{
    struct log *log = new_array(1, sizeof *log);
    log->format = log_is_recording(options->output) ? &recording_format
                  : options->json_lines             ? &json_lines_format
                                                    : &csv_format;
    log->file = (struct log_file){options, state};
    log->error = error;
    log->stem = stem_of(log);
    open_next(log);
    if (!log->is_open) {
        log_close(log, 0);
        return NULL;
    }
    if (log->stem) {
        char *message = new_string("writing %s", log->file.path);
        options->tell(message);
        free(message);
    }
    return log;
}

void log_add_sample(struct log *log, size_t sensor, enum channel channel, struct sample sample)
{
    if (log->is_open && log->format->add_sample && sample.value != NO_VALUE)
        log->format->add_sample(&log->file, sensor, channel, sample);
}

static void rotate_if_due(struct log *log)
{
    const struct monitor_options *options = log->file.options;
    const struct monitor_state *state = log->file.state;
    int64_t period =
        options->rotate_ns ? (state->now_ns - state->origin_ns) / options->rotate_ns : 0;
    bool full = options->rotate_bytes && log->file.bytes >= options->rotate_bytes;
    if (period == log->period && !full)
        return;
    log->period = period;
    log->is_open = false;
    if (log->format->close(&log->file, state->now_ns, log->error))
        open_next(log);
}

void log_add_row(struct log *log)
{
    if (log->is_open)
        rotate_if_due(log);
    if (log->is_open && log->format->add_row)
        log->format->add_row(&log->file);
}

bool log_flush(struct log *log)
{
    return log->is_open && log->format->flush(&log->file, log->error) && !log->file.reader_closed;
}

void log_close(struct log *log, int64_t end_ns)
{
    if (log->is_open)
        log->format->close(&log->file, end_ns, log->error);
    string_vec_free(&log->paths);
    free(log->stem);
    free(log);
}
