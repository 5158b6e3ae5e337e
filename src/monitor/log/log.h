/* What -o names: one file or a series of them, in one of the formats. */
#pragma once

#include "monitor/options.h"
#include "monitor/state.h"

/* One file of a format. Nothing but `open`, `flush` and `close` may block for long. */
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

extern const struct log_format csv_format, recording_format;

/* Returns NULL if the output cannot be written. */
struct log *log_open(const struct monitor_options *options, const struct monitor_state *state,
                     struct error *error);
void log_add_sample(struct log *log, size_t sensor, enum channel channel, struct sample sample);
/* Of the watch's present. */
void log_add_row(struct log *log);
/* Returns false once nothing more can be written. */
bool log_flush(struct log *log);
/* Failures, whenever they came, are in the error that log_open() was given. */
void log_close(struct log *log, int64_t end_ns);

/* STEM-DATE-TIME.SUFFIX, of a name that is not taken. */
char *log_dated_path(const char *stem, time_t when, const char *suffix);
