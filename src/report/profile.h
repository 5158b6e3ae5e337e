/* A recording's results, as tables. Unknown numbers are NaN. Field names are the reports' columns.
 */
#pragma once

#include "base/fields.h"
#include "base/intern.h"
#include "base/progress.h"
#include "power/sensor_stats.h"
#include "report/job_row.h"
#include "report/sensor_row.h"
#include "report/tree_row.h"
#include "trace/reader.h"

struct kernel_row {
    struct tally tally;
    double joules_low, joules_high, dynamic_joules, watts;
    const char *basis; /* "measured", "fitted", "split", or empty */
    const char *group; /* shared by kernels that cannot be separated */
    /* "kernel", "host_kernel", "communication", "copy" or "memset"; for the rest "dither", "idle",
     * "untraced", "host" or "node" */
    const char *kind;
    double graph_calls, bytes;
    const char *grid, *block; /* these four are of its longest-running launch shape */
    double registers, shared_bytes;
    const char *symbol; /* as recorded, not demangled */
};

struct group_row {
    struct tally tally;
    double joules_low, joules_high;
    int64_t kernels;
    double graph_share; /* of its launches */
};

struct note_row {
    const char *text;
};

struct run_row {
    const char *command;
    double seconds, joules;
    double dither_percent; /* the budget, or 0 */
    bool imported;
    bool complete; /* nothing was lost or cut off */
};

/* How far the work got before its deadline. */
enum profile_extent {
    PROFILE_NOTHING,
    PROFILE_TOTALS, /* the run, the sensors and the notes */
    PROFILE_WHOLE,
};

struct profile {
    enum profile_extent extent;
    struct run_row run;
    VEC(struct kernel_row) kernels; /* the largest first, then the bracketed rest */
    VEC(struct group_row) groups;
    VEC(struct sensor_row) sensors;
    VEC(struct process_row) processes;
    VEC(struct host_row) hosts;
    tree_row_vec regions, callpaths; /* each of these is empty unless it was recorded */
    VEC(struct work_row) work;
    VEC(struct line_row) lines;
    VEC(struct instance_row) instances;
    VEC(struct note_row) notes;
    bool provisional; /* it lacks symbols, so it must not be cached */

    struct intern strings; /* owners of the rows' text */
    json_t *cached;
    VEC(struct note_kind {
        const char *format;
        size_t count;
        size_t last_row;       /* of those that are shown, */
        const char *last_text; /* before the others were counted in it */
    }) note_kinds;
};

struct profile_options {
    int64_t since_ns, until_ns; /* from the start of the run; 0 for no limit */
    int64_t deadline_ns;        /* a monotonic time at which to give up; 0 for none */
    const char *each;           /* the region whose instances are wanted, in place of the trees */
    bool without_symbols;       /* and so without call paths and lines */
    struct calibration calibration; /* in place of the recording's own, if it has a model */
    struct progress progress;
    /* Optional: each reading that was fitted, with its time from the start of the run. */
    void (*on_fitted)(void *context, const char *sensor, double t_s, double measured_w,
                      double fitted_w);
    void *context;
};

/* What --since and --until leave of a host's time. */
static inline struct span profile_span(const struct trace_host *host,
                                       const struct profile_options *options)
{
    return (struct span){options->since_ns ? host->begin_ns + options->since_ns : TIME_MIN_NS,
                         options->until_ns ? host->begin_ns + options->until_ns : TIME_MAX_NS};
}

struct profile *profile_build(struct recording *recording, const struct profile_options *options);
/* The same, but it reuses and refreshes the cache beside the recording. */
struct profile *profile_load(struct recording *recording, const struct profile_options *options);
void profile_free(struct profile *profile);

/* Text that lives as long as the profile. */
PRINTF_LIKE(2) const char *profile_text(struct profile *profile, const char *format, ...);
/* Adds a note, unless the same one is there. Beyond a few of one format, they are only counted. */
PRINTF_LIKE(2) void profile_note(struct profile *profile, const char *format, ...);

/* False for the bracketed rows that hold the energy outside the program's own work. */
bool kind_is_work(const char *kind);

static inline bool kernel_row_is_work(const struct kernel_row *row)
{
    return kind_is_work(row->kind);
}

/* Makes one of the profile's trees bottom-up. */
void profile_turn_over(struct profile *profile, tree_row_vec *rows);
