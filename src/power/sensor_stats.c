#include "power/sensor_stats.h"

#include <math.h>

#define HIGHEST_POSSIBLE 2.0 /* times the limit; real spikes pass it by 30% */
#define HIGHEST_POSSIBLE_W 1e8
#define HIGHEST_CPU_W 5e3
#define GAP_PERIODS 8.0
#define POLLED_REPEAT_S 1.5 /* a polled value that does not change is logged once a second */
#define COUNTER_UPDATE_S 0.1
#define FROZEN_S 0.5
#define FROZEN_SHARE 0.1 /* of the mean so far; the step before may be half frozen itself */
#define WINDOW_S 0.1
#define WINDOW_STEPS 4
#define LISTING_PERIOD_NS NS_PER_S

enum reading_kind reading_kind_of(enum channel channel)
{
    return channel == CHANNEL_ENERGY_MJ ? READING_JOULES : READING_WATTS;
}

enum channel energy_channel_ranked(const struct sensor_info *info, size_t rank)
{
    return (rank + (info->counter_is_best ? CHANNEL_ENERGY_MJ : 0)) % ENERGY_CHANNEL_COUNT;
}

/* Only a GPU's limit is a bound: a CPU's is a long-term mean, which turbo passes severalfold. */
static double highest_possible_w(const struct sensor_info *info)
{
    if (sensor_is_of_cpu(info))
        return HIGHEST_CPU_W;
    return info->limit_w > 0 && sensor_is_gpu(info) ? HIGHEST_POSSIBLE * info->limit_w
                                                    : HIGHEST_POSSIBLE_W;
}

bool sample_filter_apply(struct sample_filter *filter, const struct sensor_info *info,
                         enum channel channel, struct sample sample, struct reading *reading)
{
    double highest_w = highest_possible_w(info);
    *reading = (struct reading){sample.t_ns, (double)sample.value / 1e3};
    if (reading_kind_of(channel) == READING_WATTS) {
        if (reading->value <= 0 || reading->value > highest_w) {
            filter->impossible++;
            return false;
        }
        filter->last_watts = reading->value;
    } else if (filter->accepted) {
        /* A counter that steps back or leaps is bridged at its last rate, and counted on from
         * there. */
        double seconds = ns_to_s(sample.t_ns - filter->last.t_ns);
        double joules = ((double)sample.value - (double)filter->last_value) / 1e3;
        if (joules == 0)
            return false; /* not updated yet, or frozen: either way not a measured zero */
        if (joules > 0 && joules <= highest_w * (seconds + COUNTER_UPDATE_S))
            filter->last_watts = joules / seconds;
        else
            filter->impossible++;
        reading->value = filter->last.value + filter->last_watts * seconds;
    }
    filter->last = *reading;
    filter->last_value = sample.value;
    filter->accepted++;
    return true;
}

static double seconds_within(struct span range, int64_t from_ns, int64_t until_ns)
{
    return fmax(0, ns_to_s(MIN(until_ns, range.until_ns) - MAX(from_ns, range.from_ns)));
}

static size_t bin_of(int64_t interval_ns)
{
    int exponent;
    double mantissa = frexp((double)interval_ns, &exponent);
    return MIN((size_t)exponent * 64 + (size_t)((mantissa - 0.5) * 128), INTERVAL_BINS - 1);
}

static void add_to_window(struct energy_source *source, struct reading before, struct reading now)
{
    if (source->window.steps++ == 0)
        source->window.from = before;
    struct reading from = source->window.from, last = source->window.last_watts;
    double seconds = ns_to_s(now.t_ns - from.t_ns);
    if (seconds < WINDOW_S || source->window.steps < WINDOW_STEPS)
        return;
    struct reading watts = {from.t_ns + (now.t_ns - from.t_ns) / 2,
                            (now.value - from.value) / seconds};
    if (source->watts.weight > 0)
        source->window.ramp_w_per_s =
            fmax(source->window.ramp_w_per_s,
                 fabs(watts.value - last.value) / ns_to_s(watts.t_ns - last.t_ns));
    quantiles_add(&source->watts, watts.value, seconds);
    source->window.last_watts = watts;
    source->window.steps = 0;
}

static void add_energy(struct sensor_stats *sensor, enum channel channel, struct sample sample)
{
    struct energy_source *source = &sensor->sources[channel];
    struct reading before = source->filter.last, reading;
    if (!sample_filter_apply(&source->filter, &sensor->info, channel, sample, &reading))
        return;
    if (source->filter.accepted == 1) {
        source->first = reading;
        source->intervals = new_array(INTERVAL_BINS, sizeof *source->intervals);
    }
    source->readings +=
        reading.t_ns >= sensor->range.from_ns && reading.t_ns <= sensor->range.until_ns;
    double seconds = seconds_within(sensor->range, before.t_ns, reading.t_ns);
    if (source->filter.accepted == 1 || seconds == 0)
        return;
    source->joules += joules_between(reading_kind_of(channel), before, reading,
                                     sensor->range.from_ns, sensor->range.until_ns);
    source->opening_w = source->peak_w > 0 ? source->opening_w : source->filter.last_watts;
    source->peak_w = MAX(source->peak_w, source->filter.last_watts);
    struct interval_bin *bin = &source->intervals[bin_of(reading.t_ns - before.t_ns)];
    bin->seconds += ns_to_s(reading.t_ns - before.t_ns);
    bin->count++;
    if (reading_kind_of(channel) == READING_JOULES) {
        add_to_window(source, before, reading);
        double mean_w =
            source->joules / seconds_within(sensor->range, source->first.t_ns, reading.t_ns);
        if (seconds > FROZEN_S && source->filter.last_watts < FROZEN_SHARE * mean_w)
            source->stood_s += seconds;
        return;
    }
    bin->largest_step_w = fmax(bin->largest_step_w, fabs(reading.value - before.value));
    quantiles_add(&source->watts, before.value, seconds / 2);
    quantiles_add(&source->watts, reading.value, seconds / 2);
}

static void add_level(struct level *level, struct span range, struct sample sample)
{
    double seconds = level->last.t_ns ? seconds_within(range, level->last.t_ns, sample.t_ns) : 0;
    if (seconds > 0) {
        level->peak = level->seconds > 0 ? fmax(level->peak, (double)level->last.value)
                                         : (double)level->last.value;
        level->seconds += seconds;
        level->integral += seconds * (double)level->last.value;
    }
    level->last = sample;
}

/* Another process may have been there since just after the listing before, until the one after. */
static void add_listing(struct sensor_stats *sensor, struct sample sample)
{
    if (sample.value <= 0)
        return;
    struct span span = {sample.t_ns - LISTING_PERIOD_NS, sample.t_ns + LISTING_PERIOD_NS};
    if (sensor->shared.count && VEC_LAST(&sensor->shared)->until_ns >= span.from_ns)
        VEC_LAST(&sensor->shared)->until_ns = span.until_ns;
    else
        VEC_PUSH(&sensor->shared, span);
}

void sensor_stats_add(struct sensor_stats *sensor, enum channel channel, struct sample sample)
{
    if (channel < ENERGY_CHANNEL_COUNT)
        add_energy(sensor, channel, sample);
    else if (channel == CHANNEL_SM_MHZ)
        add_level(&sensor->clock_mhz, sensor->range, sample);
    else if (channel == CHANNEL_TEMP_C)
        add_level(&sensor->temperature_c, sensor->range, sample);
    else if (channel == CHANNEL_THROTTLE_BITS)
        add_level(&sensor->throttled, sensor->range,
                  (struct sample){sample.t_ns, (sample.value & THROTTLING_BITS) != 0});
    else if (channel == CHANNEL_OTHER_PROCESSES)
        add_listing(sensor, sample);
    else if (channel == CHANNEL_FAILED_READS)
        sensor->failed_reads += CLAMP(sample.value, 0, INT32_MAX);
}

static double median_interval_s(const struct energy_source *source)
{
    int64_t total = 0, below = 0;
    for (size_t bin = 0; source->intervals && bin < INTERVAL_BINS; bin++)
        total += source->intervals[bin].count;
    for (size_t bin = 0; total && bin < INTERVAL_BINS; bin++) {
        below += source->intervals[bin].count;
        if (2 * below >= total)
            return source->intervals[bin].seconds / (double)source->intervals[bin].count;
    }
    return 0;
}

static double gap_seconds(const struct energy_source *source, enum channel channel)
{
    double longest_s = GAP_PERIODS * median_interval_s(source), gap_s = 0;
    if (longest_s == 0 || reading_kind_of(channel) == READING_JOULES)
        return 0;
    if (channel != CHANNEL_BUFFERED_MW)
        longest_s = fmax(longest_s, POLLED_REPEAT_S);
    for (size_t bin = bin_of(s_to_ns(longest_s)); bin < INTERVAL_BINS; bin++)
        gap_s += source->intervals[bin].seconds;
    return gap_s;
}

static double covered_seconds(const struct sensor_stats *sensor, enum channel channel)
{
    const struct energy_source *source = &sensor->sources[channel];
    return source->filter.accepted < 2
               ? 0
               : seconds_within(sensor->range, source->first.t_ns, source->filter.last.t_ns);
}

/* The counter is read too seldom to be cut at the range's ends. So it is compared only where its
 * own ends lie near those, and the power there makes up the difference. */
static void compare_counter(struct sensor_stats *sensor)
{
    const struct energy_source *counter = &sensor->sources[CHANNEL_ENERGY_MJ];
    const struct energy_source *best = &sensor->sources[sensor->best];
    double early_s = ns_to_s(counter->first.t_ns - sensor->covered.from_ns);
    double late_s = ns_to_s(sensor->covered.until_ns - counter->filter.last.t_ns);
    if (counter == best || counter->filter.accepted < 2 || counter->filter.impossible ||
        fmax(early_s, late_s) > POLLED_REPEAT_S || fmin(early_s, late_s) < -3 * COUNTER_UPDATE_S)
        return;
    sensor->counter_joules = counter->filter.last.value - counter->first.value +
                             early_s * best->opening_w + late_s * best->filter.last.value;
    double doubt_s = COUNTER_UPDATE_S + fabs(early_s) + fabs(late_s);
    sensor->counter_tolerance = 0.02 + doubt_s * best->peak_w / best->joules;
}

/* Readings that are stamped closer than usual were not taken closer. */
static double steepest_w_per_s(const struct energy_source *source, double period_s)
{
    double steepest = 0, shortest_s = fmin(period_s, WINDOW_S);
    for (const struct interval_bin *bin = source->intervals;
         bin < source->intervals + INTERVAL_BINS; bin++)
        if (bin->count)
            steepest = fmax(steepest, bin->largest_step_w /
                                          fmax(bin->seconds / (double)bin->count, shortest_s));
    return steepest;
}

static void find_extremes(struct sensor_stats *sensor)
{
    const struct energy_source *best = &sensor->sources[sensor->best];
    sensor->peak_w = quantiles_at(&best->watts, 1);
    sensor->p99_w = quantiles_at(&best->watts, 0.99);
    if (reading_kind_of(sensor->best) == READING_WATTS)
        sensor->ramp_w_per_s = steepest_w_per_s(best, sensor->period_s);
    else if (best->window.ramp_w_per_s > 0 || best->watts.weight > 2 * WINDOW_S)
        sensor->ramp_w_per_s = best->window.ramp_w_per_s;
}

void sensor_stats_finish(struct sensor_stats *sensor)
{
    sensor->counter_joules = sensor->counter_tolerance = NAN;
    sensor->peak_w = sensor->p99_w = sensor->ramp_w_per_s = NAN;
    double best_s = 0;
    /* A coarser source wins only if the finer one missed much of the run. */
    for (size_t rank = 0; rank < ENERGY_CHANNEL_COUNT; rank++) {
        enum channel channel = energy_channel_ranked(&sensor->info, rank);
        double covered_s = covered_seconds(sensor, channel);
        double sound_s =
            fmax(covered_s - gap_seconds(&sensor->sources[channel], channel), covered_s / 100);
        if (sound_s > 1.25 * best_s) {
            best_s = sound_s;
            sensor->best = channel;
        }
    }
    sensor->has_energy = best_s > 0;
    if (!sensor->has_energy)
        return;
    const struct energy_source *best = &sensor->sources[sensor->best];
    sensor->covered = (struct span){MAX(sensor->range.from_ns, best->first.t_ns),
                                    MIN(sensor->range.until_ns, best->filter.last.t_ns)};
    sensor->period_s = median_interval_s(best);
    sensor->gap_s = gap_seconds(best, sensor->best);
    find_extremes(sensor);
    compare_counter(sensor);
}

double sensor_stats_joules(const struct sensor_stats *sensor)
{
    return sensor->has_energy ? sensor->sources[sensor->best].joules : NAN;
}

double sensor_stats_watts(const struct sensor_stats *sensor)
{
    return sensor_stats_joules(sensor) /
           ns_to_s(sensor->covered.until_ns - sensor->covered.from_ns);
}

double sensor_stats_throttled_s(const struct sensor_stats *sensor)
{
    return sensor->throttled.seconds > 0 ? sensor->throttled.integral : NAN;
}

void sensor_stats_drop_histograms(struct sensor_stats *sensor)
{
    for (size_t channel = 0; channel < ENERGY_CHANNEL_COUNT; channel++) {
        struct energy_source *source = &sensor->sources[channel];
        free(source->intervals);
        quantiles_free(&source->watts);
        source->intervals = NULL;
        source->watts = (struct quantiles){0};
    }
}

void sensor_stats_free(struct sensor_stats *sensor)
{
    sensor_stats_drop_histograms(sensor);
    VEC_FREE(&sensor->shared);
}
