/* A stretch of one device's recording on its way through the estimator:
 *
 *   overlap.c  finds each launch's share of the device, and the gaps between launches
 *   classes.c  sorts launches into classes of like power, and gives the largest a column each
 *   staging.c  turns all that and the readings into a problem
 *   calibrate.c and lock.c find its model, by the steps of descent.c
 *   billing.c  sums up what the window knows as a bill
 *   pool.c     settles the bills of many windows together, into the ledger */
#pragma once

#include "base/vec.h"
#include "energy/estimator_types.h"
#include "energy/model/fit_problem.h"

#define MIN_SHARE_ALONE 0.98

struct launch {
    int64_t start_ns, end_ns;
    uint32_t shape, account;
    uint32_t queued_ns; /* from the host's call to the start, as far as that fits */
    /* Worked out for each window. */
    uint32_t cell;
    float device_share; /* the mean, over its time, of one over the number of working launches */
    float own_s;        /* its share of the window's time, split evenly during overlap */
    float height;       /* its usual duration over this one's, where overlap stretched it */
    bool preempted;     /* another process ran launches of its own in the middle of it */
    bool fixed_order;   /* it follows the same other class as the last launch of its class did */
};

struct gap {
    int64_t start_ns, end_ns;
};

/* The launches of one class and account. */
struct cell {
    uint32_t class, account;
    uint32_t column;
    double work_s;
};

struct window {
    const struct estimator_config *config;
    int64_t begin_ns, end_ns;  /* what it accounts for */
    int64_t first_ns, last_ns; /* with the margins that the sensor's lag calls for */
    struct launch *launches;   /* by start; all that touch the margins */
    size_t launch_count;
    const reading_vec *readings, *conditions;

    VEC(struct gap) gaps;
    VEC(struct cell) cells;
    size_t column_count;
    uint32_t column_class[MAX_COLUMNS];
    struct unknown unknowns[MAX_COLUMNS];
};

static inline double window_time_s(const struct window *window, int64_t t_ns)
{
    return ns_to_s(CLAMP(t_ns, window->first_ns, window->last_ns) - window->begin_ns);
}

/* The index of the state change in force at a time. */
static inline size_t window_state_index(const struct window *window, int64_t t_ns)
{
    size_t low = 0, high = window->config->state_count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(window->config->states[middle].t_ns <= t_ns ? &low : &high) = middle;
    }
    return low;
}

static inline enum device_state window_state(const struct window *window, int64_t t_ns)
{
    return window->config->states[window_state_index(window, t_ns)].state;
}

/* The share of a launch's time in which, by the look of it, another process had the device. */
static inline float launch_others_share(const struct window *window, const struct launch *launch)
{
    bool stretched_alone = launch->height < 1 && launch->device_share > MIN_SHARE_ALONE;
    return stretched_alone && window_state(window, launch->start_ns) == STATE_SHARED
               ? 1 - launch->height
               : 0;
}
