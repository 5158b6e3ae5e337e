/* The rows of the tables that follow energy back into the program. */
#pragma once

#include "base/vec.h"
#include "report/tally.h"

/* A region or a frame, with all that lies below it. Parents come before their children, and the
 * largest child first. Rows in brackets end the table, so that those of depth 0 add up to the run's
 * energy, as do the `self_joules` of all. */
struct tree_row {
    struct tally
        tally; /* a region's instances and its time on the host; or a frame's launches and theirs */
    double joules_low, joules_high, dynamic_joules, watts;
    const char *basis, *group;
    /* "region", "parallel_for", "parallel_reduce", "parallel_scan", "deep_copy" or "fence";
     * "function", "inlined" or "python"; "outside"; or a kind of the kernel table */
    const char *kind;
    int64_t depth;
    const char *path; /* the names from the top down to it; not cached, but made again */
    double self_joules;
    double waiting_joules, cpu_joules; /* parts of `joules`: idle GPUs; CPUs and memory */
    double launches, launch_seconds, waiting_seconds;
    double cpu_seconds; /* sampled */
    double work;        /* in the first unit that it declared */
    const char *unit;
    double joules_per_unit;
    const char *file; /* with the line, where it was called from */
    double line;
    double roofline_joules; /* by a saved model, from the FLOP and bytes that it declared */
};

typedef VEC(struct tree_row) tree_row_vec;

/* What a region declared, in one unit. The name is its path. */
struct work_row {
    struct tally tally;
    double work;
    const char *unit;
    double joules_per_unit;
};

/* One instance of the region that was asked for. `calls` counts its launches. */
struct instance_row {
    struct tally tally;
    int64_t instance; /* from 1, in order of time */
    double start_s, launch_seconds, waiting_joules, cpu_joules, watts;
    const char *basis;
    double work;
    const char *unit;
    double joules_per_unit, thread, pid, rank;
    const char *host;
};

/* A kernel's energy at one source line. `calls` counts samples. */
struct line_row {
    struct tally tally;
    const char
        *basis; /* "model"; empty for a kernel without samples, and for the rows in brackets */
    const char *kernel, *function, *file;
    double line;
    const char *inlined_at; /* "file:line" in the function that it all was inlined into */
    double kernel_share;
    const char *stalls; /* "long_scoreboard 81%, wait 9%" */
};

extern const struct field tree_columns[], work_columns[], instance_columns[], line_columns[];
