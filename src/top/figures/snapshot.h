/* All that `top` shows of one window of a recording. It holds no pointer into the profile that it
 * was made from, so another thread can draw it. Unknown numbers are NaN. */
#pragma once

#include "base/diagnostics/diagnostics.h"
#include "base/span.h"
#include "base/text.h"
#include "table/common_columns.h"

#define POWER_BINS 1024
#define TREND_LENGTH 12

enum tab {
    TAB_KERNELS,
    TAB_REGIONS,
    TAB_WORK,
    TAB_REQUESTS,
    TAB_TENANTS,
    TAB_PROCESSES,
    TAB_JOBS,
    TAB_COUNT
};

struct tab_info {
    const char *name;  /* as in --by, and the heading of the first column */
    const char *title; /* on the screen */
    unsigned topics;   /* of its notes */
    const char *if_empty;
};

extern const struct tab_info top_tabs[TAB_COUNT];

struct top_row {
    struct tally tally;
    const char *key;   /* identifies it within its list, from one snapshot to the next */
    const char *owner; /* a request's tenant, a process's pid, a job's command, or a kernel's job */
    double joules_low, joules_high;
    double dynamic_joules, dynamic_margin_j; /* of a job: above idle */
    double busy_watts;
    const char *basis, *group, *kind; /* as in a report's CSV */
    const char *group_text;           /* what its group spent together; or empty */
    double work, joules_per_unit, unit_margin_j;
    const char *unit;
    double latency_s, time_to_first_token_s;
    const char *remark;
    /* Indices of lists, or 0: what it consists of, and all the kernels at any depth below it. */
    uint32_t parts, kernels;
    float trend[TREND_LENGTH]; /* its main figure in earlier snapshots, the latest last */
};

typedef VEC(struct top_row) top_row_vec;

struct row_list {
    top_row_vec rows;
    const char *heading; /* of the names */
};

struct sensor_line {
    const char *name;
    double watts, celsius, sm_mhz;
    bool throttled;
};

/* The power of all counted sensors together, in equal steps of time. */
struct power_history {
    struct span span;
    double watts[POWER_BINS];
};

struct snapshot {
    /* Spans count from `begin_ns`, the start of the run on the clock of its first host. */
    int64_t begin_ns;
    struct span window;
    int64_t last_ns;     /* the length that was asked for, or 0 */
    double wall_until_s; /* the end of the window, since 1970 */
    const char *host;

    double seconds, joules;
    bool complete;
    double joules_per_output_token, serving_seconds; /* the second is what the first is over */
    struct diagnostics notes;
    VEC(struct sensor_line) sensors;
    struct power_history power;
    VEC(struct row_list) lists;  /* the first TAB_COUNT are those of the tabs */
    bool has_requests, has_jobs; /* if not, the lists of their tabs were not made */
    struct intern strings;
};

struct snapshot *snapshot_create(void);
/* It accepts NULL. */
void snapshot_free(struct snapshot *snapshot);

/* Returns a copy that lives as long as the snapshot. */
const char *snapshot_text(struct snapshot *snapshot, const char *text);
/* Returns the index of a new, empty list. */
uint32_t snapshot_add_list(struct snapshot *snapshot, const char *heading);
/* Gives each row the trend of the same row in an earlier snapshot, and adds that row's figure if
 * the window has moved on. */
void snapshot_continue_trends(struct snapshot *snapshot, const struct snapshot *earlier);
/* What a trend follows: joules per unit in the list of work, and otherwise mean watts. */
double snapshot_trend_figure(const struct snapshot *snapshot, const struct row_list *list,
                             const struct top_row *row);

/* A row in which all but the name is unknown. */
struct top_row top_row_blank(const char *name);

static inline bool tab_needs_requests(enum tab tab)
{
    return tab == TAB_REQUESTS || tab == TAB_TENANTS;
}
