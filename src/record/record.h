/* Runs a program and writes its recording. */
#pragma once

#include "record/options.h"
#include "trace/folder.h"

struct record_outcome {
    int exit_status;     /* the program's; -1 if it was never started */
    int keyboard_signal; /* by which this process must end, or 0 */
    char *folder;        /* where the recording is, or NULL */
    char *file_name;     /* of this recorder's file in it, or NULL */
    struct job_identity identity;
};

/* On failure the program still runs to its end, if it was started. This process gives up its stdin
 * and stdout, and keeps the signals that end a program blocked. */
bool record_run(const struct record_options *options, struct record_outcome *outcome,
                struct error *error);
