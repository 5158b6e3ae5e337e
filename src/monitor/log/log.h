/* The monitor's log (-o): one file or a rotating series, as CSV, JSON lines or a recording. */
#pragma once

#include "monitor/options.h"
#include "monitor/state.h"

/* One open file. Only a format's `open`, `flush` and `close` may block for long. */
struct log_file {
    const struct monitor_options *options;
    const struct monitor_state *state;
    const char *path;
    int64_t bytes;
    bool reader_closed; /* the pipe was closed, which is no error */
    void *data;
};

struct log_format {
    const char *suffix;
    bool (*open)(struct log_file *file, struct error *error);
    /* Each of these two is optional. */
    void (*add_sample)(struct log_file *file, size_t sensor, enum channel channel,
                       struct sample sample);
    void (*add_row)(struct log_file *file);
    bool (*flush)(struct log_file *file, struct error *error);
    bool (*close)(struct log_file *file, int64_t end_ns, struct error *error);
    void (*remove)(const char *path);
};

extern const struct log_format csv_format, json_lines_format, recording_format;

bool log_is_recording(const char *output);
/* Returns NULL if the output cannot be written. */
struct log *log_open(const struct monitor_options *options, const struct monitor_state *state,
                     struct error *error);
void log_add_sample(struct log *log, size_t sensor, enum channel channel, struct sample sample);
/* Adds a row for the latest poll. */
void log_add_row(struct log *log);
/* Returns false once nothing more can be written. */
bool log_flush(struct log *log);
/* Any failure, now or earlier, is set in the error that was passed to log_open(). */
void log_close(struct log *log, int64_t end_ns);

/* Returns an unused path of the form STEM-DATE-TIME.SUFFIX. */
char *log_dated_path(const char *stem, time_t when, const char *suffix);
