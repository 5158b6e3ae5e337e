/* The sums and the likelihood that are kept of a window after it has been fitted. */
#pragma once

#include "energy/window_fit.h"
#include "energy/window_stats/exposure.h"
#include "energy/window_stats/likelihood.h"
#include "energy/window_stats/misfit.h"
#include "energy/window_stats/mixes.h"
#include "energy/window_stats/undisturbed.h"

/* A cell's energy is column_s * its column's watts + own_s * idle watts + extra_j. */
struct cell_stats {
    uint32_t kernel, account, column;
    double work_s, own_s;
    double column_s;      /* work_s, times its power over its column's */
    double extra_j;       /* its part of the residuals of the readings around it */
    double unread_j;      /* how much of extra_j was carried into gaps in the readings */
    double ceded_j;       /* as in struct credit */
    double busy_s;        /* the launches' durations */
    double direct_s;      /* the part of own_s in runs long enough to read directly */
    double shared_s;      /* the part of own_s while another process used the device */
    double contended_s;   /* the part of that in which it was not known to rest */
    double overlapped_s;  /* the part of work_s in launches that overlapped others */
    double waited_s;      /* the part of busy_s in other processes' time slices */
    double unsure_s;      /* as in struct credit */
    double response_sd_w; /* from other responses that fit about as well */
    struct power_hint hint;
    struct exposure exposure;
};

struct window_stats {
    double measured_j;
    double unread_s; /* in gaps in the readings, where measured_j is interpolated */
    VEC(struct cell_stats) cells;
    double idle_joules[STATE_COUNT], idle_seconds[STATE_COUNT];
    double assumed_idle_w; /* what `idle_joules` assumes, if the window has no rest; else 0 */
    bool locked;
    struct misfit misfit;
    double median_mhz; /* or 0 */

    size_t column_count;
    size_t reserved_columns; /* those of bursts and of known powers */
    uint32_t column_class[MAX_COLUMNS];
    struct likelihood likelihood;
    struct mixes mixes;
    struct undisturbed undisturbed;
};

/* The caller sets `measured_j`. */
void window_stats_make(struct window_stats *stats, const struct window *window,
                       const struct classes *classes, struct window_fit *fitted, double lag_s);
void window_stats_free(struct window_stats *stats);
