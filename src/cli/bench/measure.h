/* The options and the main loop that the verbs under `bench` share. The options may also come
 * before the verb. */
#pragma once

#include "bench/analysis/add_results.h"
#include "cli/command.h"

extern struct bench_options {
    int64_t trial_ns, rest_ns; /* negative for the benchmark's own */
    size_t repeats;
    const char *gpu, *trim, *folder, *format;
    bool quiet, on_cpu;
    struct plan plan; /* the options that go straight into the plan */
} bench_options;

/* clang-format off */
#define GPU_OPTION                                                                                 \
    {"--gpu", 'g', OPTION_TEXT, &bench_options.gpu, "GPU",                                              \
     "its number in nvidia-smi, its UUID or its PCI address", NULL}
#define MEASURE_OPTIONS                                                                            \
    {"--output", 'o', OPTION_TEXT, &bench_options.folder, "FOLDER",                                    \
     "keep the results, plots and recordings there", NULL},                                        \
    GPU_OPTION,                                                                                    \
    {"--format", 0, OPTION_TEXT, &bench_options.format, "FORMAT",                                      \
     "table (the default), csv or json", NULL},                                                    \
    {"--quiet", 'q', OPTION_FLAG, &bench_options.quiet, NULL, "show no progress", NULL}
#define REPEAT_OPTION(help) {"--repeat", 'r', OPTION_COUNT, &bench_options.repeats, "N", help, NULL}
#define DURATION_OPTION(help)                                                                      \
    {"--duration", 'd', OPTION_DURATION, &bench_options.trial_ns, "TIME", help, NULL}
#define REST_OPTION(help) {"--rest", 0, OPTION_DURATION, &bench_options.rest_ns, "TIME", help, NULL}
#define TRIM_OPTION(help) {"--trim", 0, OPTION_TEXT, &bench_options.trim, "PERCENT", help, NULL}
#define DEFAULT_TRIM_OPTION TRIM_OPTION("cut off each end of a trial (20%)")
/* clang-format on */

/* Runs the named benchmark, or the default ones for NULL. Returns the exit status. */
int measure(const struct command *command, const char *name, char **operands,
            const struct command_label *labels);
