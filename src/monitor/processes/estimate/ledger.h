/* Estimates how one GPU's energy divides among its processes. It does no I/O.
 *
 * The time between two readings of the GPU's use is a window. Utilization is sampled and lags, so a
 * process may have been active in a window if it had any in that one or in a neighbour. Windows
 * with the same such processes are summed as a mix. A mix stays open, so that what is learnt later
 * about idle power and the processes' powers applies to it too. Memory is bounded: old mixes are
 * settled, and small processes that have ended are merged. */
#pragma once

#include "monitor/processes/estimate/mix.h"

#define MAX_SERIES 64 /* workloads of a GPU with metrics of their own */

struct process_reading {
    struct process_identity identity;
    bool listed;        /* it holds a context now */
    double utilization; /* from 0 to 1, since the previous reading */
};

struct usage_reading {
    int64_t t_ns;
    bool has_list, has_utilization; /* whether the driver answered each query */
    double utilization;             /* of the whole GPU, lately; or NaN */
    VEC(struct process_reading) processes;
    double median_w; /* of the GPU's power since the previous reading; or NaN */
};

struct usage_window {
    double seconds, joules, utilization; /* `seconds` is 0 if there is no such window */
    bool has_list, has_utilization, has_power;
    bool has_context, keeps_context; /* at any time, and at both its ends */
    double median_w, process_utilization;
};

struct process_ledger {
    VEC(struct process_account *) processes;
    VEC(struct workload_account *) workloads; /* the first is the empty one */
    struct process_account unlisted;          /* stands for all that have no account */
    mix_vec mixes;
    struct idle_power idle;
    struct usage_window windows[WINDOW_COUNT];
    int64_t now_ns;
    double read_j, divided_j; /* up to the last reading, and up to the window before */
    bool had_power, ever_had_utilization;

    struct remainder settled, revised, running;
    struct remainder last_w;      /* the last window's, in watts */
    struct bounded_energy merged; /* of the processes whose accounts were dropped */
    size_t merged_count;
    double blind_s, unlisted_s; /* without utilization, and without even a list */
    double scale; /* makes the rows add up, if the final energy is below the running one */
};

struct process_ledger *process_ledger_create(int64_t origin_ns);
/* `joules` is the GPU's energy from the origin to the reading, or NaN if its sensor is down. */
void process_ledger_add(struct process_ledger *ledger, const struct usage_reading *reading,
                        double joules);
/* Divides what is left, so that the revised estimates add up to `joules`. */
void process_ledger_finish(struct process_ledger *ledger, double joules);

/* Otherwise its idle power is not 0, but is part of the other figures. */
static inline bool process_ledger_saw_rest(const struct process_ledger *ledger)
{
    return ledger->running.idle_j > 0 || ledger->revised.idle_j > 0;
}

void process_ledger_free(struct process_ledger *ledger);
