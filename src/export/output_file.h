/* A file that is renamed into place once complete, so that a failed export overwrites nothing. */
#pragma once

#include <stdio.h>

#include "base/error.h"

struct output {
    FILE *file;
    char *path;
    char *temp_path; /* NULL for stdout, a pipe or a device, which are written directly */
};

/* "-" is stdout. It is safe to close an output that failed to open. */
bool output_open(struct output *output, const char *destination, struct error *error);
bool output_open_in(struct output *output, const char *folder, const char *name,
                    struct error *error);
/* Like output_open(), but refuses a terminal. */
bool output_open_binary(struct output *output, const char *destination, struct error *error);
/* Reports any write that has failed so far. For files that must appear together or not at all. */
bool output_flush(struct output *output, struct error *error);
/* Renames the file into place, or deletes it if `error` is set or a write failed. */
bool output_close(struct output *output, struct error *error);
