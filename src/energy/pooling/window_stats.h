/* The sums and the likelihood that are kept of a window after it has been fitted. */
#pragma once

#include "energy/pooling/likelihood.h"
#include "energy/window/launch_classes.h"

/* A cell's energy is work_s * its column's watts + own_s * idle watts + extra_j. */
struct cell_stats {
    uint32_t kernel, account, column;
    double work_s, own_s;
    double extra_j;       /* its part of the residuals of the readings around it */
    double busy_s;        /* the launches' durations */
    double direct_s;      /* the part of own_s in runs long enough to read directly */
    double shared_s;      /* the part of own_s while another process used the device */
    double fixed_order_s; /* the part of work_s in launches in a fixed order */
    double overlapped_s;  /* the part of work_s in launches that overlapped others */
    double waited_s;      /* the part of busy_s in other processes' time slices */
    double launches;
};

struct window_stats {
    double measured_j;
    VEC(struct cell_stats) cells;
    double idle_joules[STATE_COUNT], idle_seconds[STATE_COUNT];
    bool locked;
    double median_mhz; /* or 0 */

    size_t column_count;
    uint32_t column_class[MAX_COLUMNS];
    struct likelihood likelihood;
};

/* `fit` is NULL for a window without launches. The caller sets `measured_j`. */
void window_stats_make(struct window_stats *stats, const struct window *window,
                       const struct classes *classes, const struct fit_problem *problem,
                       const struct fit *fit, double lag_s);
void window_stats_free(struct window_stats *stats);
