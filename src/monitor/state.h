/* What the monitor knows at one moment: every output is drawn from this. Unknown numbers are NaN.
 */
#pragma once

#include "power/sensor_stats.h"
#include "sensor/sensor.h"

#define HISTORY_STEP_NS (200 * NS_PER_MS)
#define HISTORY_STEPS 512

/* The power that a counter shows from one look at it to the next. */
struct slope {
    struct reading from;
    double watts;
};

/* How often a channel had a new value. */
struct changes {
    int64_t count, first_ns, last_ns;
};

/* The driver's samples since the last row. */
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
    float history_w[HISTORY_STEPS]; /* a ring */
    double step_sum_w, step_polls;
};

struct monitor_state {
    const char *host;
    int64_t interval_ns; /* of rows */
    int64_t origin_ns, now_ns;
    VEC(struct sensor_state) sensors;
    struct sensor_stats *stats;
    int64_t history_steps; /* that are complete */

    int64_t rows, deadlines;
    struct quantiles lateness_us;
};

void state_init(struct monitor_state *state, const sensor_vec *sensors, int64_t interval_ns);
/* Sets the time that figures cover. Its end may be moved up until samples reach it. */
void state_set_range(struct monitor_state *state, struct span range);
void state_add_sample(struct monitor_state *state, size_t sensor, enum channel channel,
                      struct sample sample);
/* Moves the present to a poll. Returns whether that begins a new interval, and so makes a row;
 * call state_end_row() after writing it. */
bool state_add_poll(struct monitor_state *state, int64_t deadline_ns, int64_t began_ns);
void state_end_row(struct monitor_state *state);
/* Brings the gauges' figures and standings up to date. */
void state_update_stats(struct monitor_state *state);
void state_free(struct monitor_state *state);

/* In the channel's unit. */
double state_value(const struct monitor_state *state, const struct sensor_state *entry,
                   enum channel channel);
/* The mean power of a step of the history, counted back from 0 for the latest. */
double state_past_w(const struct monitor_state *state, const struct sensor_state *entry,
                    int64_t steps_back);
/* The mean power of the last second. */
double state_recent_w(const struct monitor_state *state, const struct sensor_state *entry);
/* The sum of those, and of the energy, over the counted sensors. */
void state_totals(const struct monitor_state *state, double *watts, double *joules);
