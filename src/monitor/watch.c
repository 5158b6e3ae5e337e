#include "monitor/watch.h"

#include <math.h>
#include <sys/utsname.h>

#include "power/sensor_role.h"

#define STALE_NS (2500 * NS_PER_MS) /* an unchanged value is repeated every second or so */
#define FROZEN_NS (1500 * NS_PER_MS)
#define MIN_SLOPE_NS (5 * NS_PER_MS) /* RAPL counts in steps of a millisecond */

void watch_open(struct watch *watch, const sensor_vec *sensors, int64_t interval_ns)
{
    static struct utsname machine;
    uname(&machine);
    *watch = (struct watch){.host = machine.nodename, .interval_ns = interval_ns};
    watch->stats = new_array(sensors->count, sizeof *watch->stats);
    VEC_EXTEND(&watch->sensors, sensors->count);
    for (size_t i = 0; i < sensors->count; i++) {
        struct watched *watched = &watch->sensors.items[i];
        watched->sensor = &sensors->items[i];
        watched->stats = &watch->stats[i];
        watched->stats->info = watched->sensor->info;
        watched->joules = watched->by_poll.watts = watched->by_row.watts = NAN;
    }
}

void watch_set_range(struct watch *watch, struct span range)
{
    watch->origin_ns = range.from_ns;
    watch->now_ns = MAX(watch->now_ns, range.from_ns);
    VEC_EACH (watched, &watch->sensors)
        watched->stats->range = range;
}

static void count_change(struct changes *changes, int64_t t_ns)
{
    changes->first_ns = changes->count++ ? changes->first_ns : t_ns;
    changes->last_ns = t_ns;
}

static void add_to_burst(struct burst *burst, double seconds, double watts)
{
    burst->count++;
    burst->sum_s += seconds;
    burst->sum_w += watts;
    burst->peak_w = fmax(burst->peak_w, watts);
}

void watch_add_sample(struct watch *watch, size_t sensor, enum channel channel,
                      struct sample sample)
{
    struct watched *watched = &watch->sensors.items[sensor];
    struct sample before = watched->last[channel];
    watched->last[channel] = sample;
    if (sample.value == NO_VALUE)
        return;
    sensor_stats_add(watched->stats, channel, sample);
    if (channel >= ENERGY_CHANNEL_COUNT)
        return;
    bool possible = watched->stats->sources[channel].filter.last.t_ns == sample.t_ns;
    if (!possible && channel != CHANNEL_ENERGY_MJ)
        watched->last[channel].value = NO_VALUE;
    struct span range = watched->stats->range;
    if (!possible || sample.t_ns < range.from_ns || sample.t_ns > range.until_ns)
        return;
    if (channel == CHANNEL_BUFFERED_MW)
        add_to_burst(&watched->burst, ns_to_s(sample.t_ns - range.from_ns),
                     (double)sample.value / 1e3);
    if (channel == CHANNEL_BUFFERED_MW || (before.t_ns && before.value != sample.value))
        count_change(&watched->changes[channel], sample.t_ns);
}

double watched_value(const struct watch *watch, const struct watched *watched, enum channel channel)
{
    struct sample last = watched->last[channel];
    bool known = last.t_ns && last.value != NO_VALUE && watch->now_ns - last.t_ns < STALE_NS;
    return known ? (double)last.value : NAN;
}

static void update_slope(struct slope *slope, const struct watch *watch,
                         const struct watched *watched)
{
    const struct sample_filter *counter = &watched->stats->sources[CHANNEL_ENERGY_MJ].filter;
    int64_t span_ns = counter->last.t_ns - slope->from.t_ns;
    if (span_ns >= MIN_SLOPE_NS) {
        if (slope->from.t_ns)
            slope->watts = (counter->last.value - slope->from.value) / ns_to_s(span_ns);
        slope->from = counter->last;
    }
    if (watch->now_ns - counter->last.t_ns > FROZEN_NS ||
        isnan(watched_value(watch, watched, CHANNEL_ENERGY_MJ)))
        slope->watts = NAN;
}

static double present_w(const struct watch *watch, const struct watched *watched)
{
    double watts = watched->sensor->info.counter_is_best ? watched->by_poll.watts : NAN;
    for (enum channel channel = 0; isnan(watts) && channel < CHANNEL_ENERGY_MJ; channel++)
        watts = watched_value(watch, watched, channel) / 1e3;
    return watts;
}

/* Until the statistics has chosen, the best that has spoken. */
static enum channel energy_channel(const struct sensor_stats *stats)
{
    for (size_t rank = 0; !stats->has_energy && rank < ENERGY_CHANNEL_COUNT; rank++)
        if (stats->sources[energy_channel_ranked(&stats->info, rank)].filter.accepted)
            return energy_channel_ranked(&stats->info, rank);
    return stats->best;
}

static void update_joules(const struct watch *watch, struct watched *watched)
{
    enum channel channel = energy_channel(watched->stats);
    const struct energy_source *source = &watched->stats->sources[channel];
    if (channel == CHANNEL_ENERGY_MJ) {
        watched->joules = source->filter.accepted > 1 ? fmax(watched->joules, source->joules) : NAN;
        return;
    }
    /* A power that has not changed was not passed on, but it has been spent. */
    double held_s = ns_to_s(watch->now_ns - MAX(source->filter.last.t_ns, watch->origin_ns));
    double held_j = watched_value(watch, watched, channel) / 1e3 * fmax(held_s, 0);
    if (channel == CHANNEL_BUFFERED_MW)
        held_j = 0;
    if (source->filter.accepted)
        watched->joules = fmax(watched->joules, source->joules + (isnan(held_j) ? 0 : held_j));
}

static void advance_history(struct watch *watch)
{
    int64_t steps = (watch->now_ns - watch->origin_ns) / HISTORY_STEP_NS;
    watch->history_steps = MAX(watch->history_steps, steps - HISTORY_STEPS);
    for (; watch->history_steps < steps; watch->history_steps++)
        VEC_EACH (watched, &watch->sensors) {
            watched->history_w[watch->history_steps % HISTORY_STEPS] =
                watched->step_polls > 0 ? (float)(watched->step_sum_w / watched->step_polls) : NAN;
            watched->step_sum_w = watched->step_polls = 0;
        }
}

bool watch_add_poll(struct watch *watch, int64_t deadline_ns, int64_t began_ns)
{
    watch->now_ns = began_ns;
    advance_history(watch);
    int64_t row = (deadline_ns - watch->origin_ns) / watch->interval_ns;
    bool makes_row = row >= watch->deadlines;
    VEC_EACH (watched, &watch->sensors) {
        update_slope(&watched->by_poll, watch, watched);
        if (makes_row)
            update_slope(&watched->by_row, watch, watched);
        update_joules(watch, watched);
        double watts = present_w(watch, watched);
        watched->step_sum_w += isnan(watts) ? 0 : watts;
        watched->step_polls += !isnan(watts);
    }
    if (!makes_row)
        return false;
    watch->rows++;
    /* From the first deadline that was waiting, so that a skipped one hides no lateness. */
    int64_t late_ns = began_ns - watch->origin_ns - watch->deadlines * watch->interval_ns;
    watch->deadlines = row + 1;
    quantiles_add(&watch->lateness_us, (double)late_ns / NS_PER_US, 1);
    return true;
}

void watch_end_row(struct watch *watch)
{
    VEC_EACH (watched, &watch->sensors)
        watched->burst = (struct burst){0};
}

void watch_conclude(struct watch *watch)
{
    VEC_EACH (watched, &watch->sensors)
        sensor_stats_finish(watched->stats);
    sensor_roles_assign(watch->stats, watch->sensors.count);
}

double watched_past_w(const struct watch *watch, const struct watched *watched, int64_t steps_back)
{
    int64_t step = watch->history_steps - 1 - steps_back;
    return step >= 0 && steps_back < HISTORY_STEPS ? watched->history_w[step % HISTORY_STEPS] : NAN;
}

double watched_recent_w(const struct watch *watch, const struct watched *watched)
{
    double sum_w = 0, count = 0;
    for (int64_t back = 0; back < NS_PER_S / HISTORY_STEP_NS; back++) {
        double watts = watched_past_w(watch, watched, back);
        sum_w += isnan(watts) ? 0 : watts;
        count += !isnan(watts);
    }
    return count > 0 ? sum_w / count : present_w(watch, watched);
}

void watch_totals(const struct watch *watch, double *watts, double *joules)
{
    bool any = false;
    *watts = *joules = 0;
    VEC_EACH (watched, &watch->sensors)
        if (watched->stats->role == SENSOR_COUNTED) {
            *watts += watched_recent_w(watch, watched);
            *joules += watched->joules;
            any = true;
        }
    if (!any)
        *watts = *joules = NAN;
}

void watch_free(struct watch *watch)
{
    VEC_EACH (watched, &watch->sensors)
        sensor_stats_free(watched->stats);
    VEC_FREE(&watch->sensors);
    free(watch->stats);
    quantiles_free(&watch->lateness_us);
}
