/* Runs benchmarks on one target, and adds them to a folder of results. */
#pragma once

#include "bench/benchmarks.h"
#include "bench/select_devices.h"

struct session_options {
    const char *folder; /* NULL keeps nothing */
    const char *gpu;    /* as for target_find_gpus() */
    bool on_cpu;
    const char *command; /* as the user gave it */
    char *const *operands;
    const struct command_label *labels;
    void (*tell)(const char *message);
    void (*show)(const char *benchmark, const char *activity, double fraction_done);
};

struct session {
    const struct session_options *options;
    struct target target;
    struct results results;
    char *scratch;
    string_vec disturbances;
    struct error failure; /* the first failure of a benchmark that still gave results */
};

/* With `needs_cuda`, fails early if CUDA is absent. Close the session even if this fails. */
bool session_open(struct session *session, const struct session_options *options, bool needs_cuda,
                  struct error *error);
/* Runs one benchmark, and appends it to the results' runs. */
bool session_run(struct session *session, const struct benchmark *benchmark,
                 const struct plan *plan, double trim_percent, struct error *error);
void session_close(struct session *session);
