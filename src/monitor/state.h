/* The monitor's current state, from which every output is made. Unknown numbers are NaN. */
#pragma once

#include "monitor/processes/estimate/ledger.h"
#include "monitor/tokens/work_ledger.h"
#include "power/sensor_stats.h"
#include "sensor/sensor.h"

#define HISTORY_STEP_NS (200 * NS_PER_MS)
#define HISTORY_STEPS 512

/* The mean power between two reads of an energy counter. */
struct slope {
    struct reading from;
    double watts;
};

/* How often a channel had a new value. */
struct changes {
    int64_t count, first_ns, last_ns;
};

/* The driver's buffered samples since the last row. */
struct burst {
    int count;
    double sum_w, peak_w, sum_s;
};

struct sensor_state {
    const struct sensor *sensor;
    struct sensor_stats *stats;
    struct sample last[CHANNEL_COUNT];
    struct changes changes[ENERGY_CHANNEL_COUNT];
    struct slope by_poll, by_row;
    struct burst burst;
    double joules;                  /* since the start; it never falls */
    float history_w[HISTORY_STEPS]; /* a ring buffer */
    double step_sum_w, step_polls;
    bool labelled_counted;            /* for Prometheus */
    struct process_ledger *processes; /* NULL unless the GPU's processes are read */
};

struct monitor_state {
    const char *host;
    int64_t interval_ns; /* of rows */
    int64_t origin_ns, now_ns;
    bool ended; /* every figure is final */
    VEC(struct sensor_state) sensors;
    struct sensor_stats *stats;
    int64_t history_steps; /* completed so far */

    int64_t rows, deadlines;
    struct quantiles lateness_us;

    struct work_ledger *work; /* NULL without --work-from */
};

void state_init(struct monitor_state *state, const sensor_vec *sensors, int64_t interval_ns);
/* Sets the time span that the figures cover. Its end may be changed until samples reach it. */
void state_set_range(struct monitor_state *state, struct span range);
void state_add_sample(struct monitor_state *state, size_t sensor, enum channel channel,
                      struct sample sample);
/* Advances `now_ns` to a poll. Returns whether the poll begins a new interval, and so makes a row;
 * call state_end_row() after writing that. */
bool state_add_poll(struct monitor_state *state, int64_t deadline_ns, int64_t began_ns);
void state_end_row(struct monitor_state *state);
/* Updates each sensor's statistics and role. */
void state_update_stats(struct monitor_state *state);
void state_free(struct monitor_state *state);

/* The latest value, in the channel's unit; NaN if it is missing or stale. */
double state_value(const struct monitor_state *state, const struct sensor_state *entry,
                   enum channel channel);
/* The mean power of a step of the history, counted back from 0 for the latest. */
double state_past_w(const struct monitor_state *state, const struct sensor_state *entry,
                    int64_t steps_back);
/* The mean power of the last second. */
double state_recent_w(const struct monitor_state *state, const struct sensor_state *entry);
/* Sums the recent power and the energy over the counted sensors. */
void state_totals(const struct monitor_state *state, double *watts, double *joules);
