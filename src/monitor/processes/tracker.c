#include "monitor/processes/tracker.h"

#include <math.h>

#define WINDOW_STEPS (NS_PER_S / HISTORY_STEP_NS)

static double median_w(const struct monitor_state *state, const struct sensor_state *entry)
{
    double watts[WINDOW_STEPS];
    for (int back = 0; back < WINDOW_STEPS; back++) {
        watts[back] = state_past_w(state, entry, back);
        if (isnan(watts[back]))
            return NAN;
    }
    return lower_median(watts, WINDOW_STEPS);
}

static void add_reading(const struct monitor_state *state, struct sensor_state *entry,
                        struct usage_reading *reading, double joules)
{
    if (!entry->processes)
        entry->processes = process_ledger_create(state->origin_ns);
    reading->median_w = median_w(state, entry);
    process_ledger_add(entry->processes, reading, joules);
    VEC_FREE(&reading->processes);
}

void tracker_add_poll(struct monitor_state *state, struct usage_queue *queue)
{
    struct usage_reading reading;
    for (size_t sensor; usage_queue_next(queue, state->now_ns, &sensor, &reading);) {
        struct sensor_state *entry = &state->sensors.items[sensor];
        bool is_first = reading.t_ns <= state->origin_ns;
        /* The energy is known at polls. One is at most 100 ms later, which utilization lags too. */
        reading.t_ns = is_first ? state->origin_ns : state->now_ns;
        add_reading(state, entry, &reading,
                    isnan(state_recent_w(state, entry)) ? NAN : entry->joules);
    }
}

void tracker_end(struct monitor_state *state, struct usage_queue *queue, int64_t end_ns)
{
    struct usage_reading reading;
    for (size_t sensor; usage_queue_next(queue, TIME_MAX_NS, &sensor, &reading);) {
        struct sensor_state *entry = &state->sensors.items[sensor];
        reading.t_ns = MIN(reading.t_ns, end_ns);
        add_reading(state, entry, &reading, sensor_stats_joules(entry->stats));
    }
    VEC_EACH (entry, &state->sensors)
        if (entry->processes)
            process_ledger_finish(entry->processes, sensor_stats_joules(entry->stats));
}
