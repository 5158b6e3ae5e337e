/* A file that takes its name only once it is whole, so that a failed export spoils nothing. */
#pragma once

#include <stdio.h>

#include "base/error.h"

struct output {
    FILE *file;
    char *path;
    char *temp_path; /* NULL where there is nothing to spoil: stdout, a pipe or a device */
};

/* "-" is stdout. Closing an output that failed to open does no harm. */
bool output_open(struct output *output, const char *destination, struct error *error);
bool output_open_in(struct output *output, const char *folder, const char *name,
                    struct error *error);
/* The same, but it refuses a terminal. */
bool output_open_binary(struct output *output, const char *destination, struct error *error);
/* Reports any write that has failed so far. For files that must appear together or not at all. */
bool output_flush(struct output *output, struct error *error);
/* Puts the file in place, or discards it if `error` is set or a write failed. */
bool output_close(struct output *output, struct error *error);
