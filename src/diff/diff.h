/* Compares two versions of a program, each run once or more. Unknown numbers are NaN. */
#pragma once

#include "diff/diff_row.h"
#include "report/profile.h"

#define DEFAULT_DRIFT_PERCENT 5.0

struct side {
    struct profile *const *runs;
    size_t count;
};

enum run_fault {
    FAULT_KILLED, /* by a signal */
    FAULT_FAILED, /* in any way */
    FAULT_CUT_OFF,
    /* The rest are of sensors. */
    FAULT_READINGS_STOP,
    FAULT_GPU_UNREAD,
    FAULT_SENSOR_MISSING,
    FAULT_COUNT
};

struct run_faults {
    char *name;               /* of the recording */
    char *texts[FAULT_COUNT]; /* each describes the fault, or is NULL */
};

/* The joules of one token, of a server or of a region that declared tokens in every run. */
struct token_change {
    const char *name, *unit;
    struct change energy;
    bool split, launched_nothing; /* in some run */
};

struct diff {
    struct side before, after;
    double drift_percent;
    diff_row_vec rows;               /* the total; then each kind, with the largest change first */
    VEC(struct token_change) tokens; /* only with a tariff */
    struct diagnostics notes;
    struct run_faults *faults;    /* by run; the caller sets and owns them */
    const struct each_diff *each; /* NULL unless each_compare() has run */
};

/* Compares whole runs. The result's names point into the profiles. */
struct diff diff_compare(struct side before, struct side after, double drift_percent);
void diff_free(struct diff *diff);
struct table diff_table(const struct diff *diff);

static inline size_t diff_run_count(const struct diff *diff)
{
    return diff->before.count + diff->after.count;
}

/* Indexes the runs before, and then the runs after. */
static inline const struct profile *diff_run(const struct diff *diff, size_t index)
{
    return index < diff->before.count ? diff->before.runs[index]
                                      : diff->after.runs[index - diff->before.count];
}

/* All runs have the same one. */
static inline const struct tariff *diff_tariff(const struct diff *diff)
{
    return &diff_run(diff, 0)->tariff;
}

static inline const char *diff_side_name(const struct diff *diff, size_t index)
{
    return index < diff->before.count ? "before" : "after";
}

static inline bool diff_has_repeats(const struct diff *diff)
{
    return diff_run_count(diff) > 2;
}
