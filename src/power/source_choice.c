#include "power/source_choice.h"

#include <math.h>

#define MIN_COVER_GAIN 1.25 /* a coarser source wins only if it covers this much more */
/* A counter's mean power over that of the power readings, or the inverse. */
#define DOUBTFUL_RATIO 1.15
#define BROKEN_RATIO 1.5
#define READ_SKEW_S 0.5    /* between the two, over a short run */
#define AVERAGING_S 1.0    /* by which a power reading may lag */
#define MIN_STEPS_BACK 3   /* for a counter to count as erratic, */
#define MAX_SHARE_BACK 0.1 /* if they are also this share of its steps */
#define MIN_STUCK_S 0.25   /* in which any working counter moves */
#define MIN_COMPARED_S 2.0 /* a briefer run can hold a burst that only the counter sees */

static double covered_s(const struct candidates *sensor, enum channel channel)
{
    const struct energy_source *source = &sensor->sources[channel];
    return source->filter.accepted < 2
               ? 0
               : ns_to_s(span_overlap_ns(sensor->range, energy_source_span(source)));
}

/* The time in the range that a source measured. Unless gaps are filled, only the total matters, and
 * a counter has that through any gap. */
static double gapless_s(const struct candidates *sensor, enum channel channel)
{
    bool bridges =
        channel == CHANNEL_ENERGY_MJ && (!sensor->fills_gaps || sensor->info->counter_is_best);
    double seconds = covered_s(sensor, channel);
    return fmax(seconds - (bridges ? 0 : sensor->sources[channel].timing.gap_s), seconds / 100);
}

static bool is_better(const struct candidates *sensor, enum channel coarser, enum channel finer)
{
    if (gapless_s(sensor, coarser) <= MIN_COVER_GAIN * gapless_s(sensor, finer))
        return false;
    const struct energy_source *fine = &sensor->sources[finer];
    double missed_s = gapless_s(sensor, coarser) - gapless_s(sensor, finer);
    bool can_fill = sensor->fills_gaps && reading_kind_of(finer) == READING_WATTS &&
                    covered_s(sensor, finer) > 0 && missed_s >= fine->timing.gap_after_s;
    return !can_fill || sensor->sources[coarser].readings > fine->readings;
}

static struct source_choice choose_among(const struct candidates *sensor, channel_set channels)
{
    struct source_choice choice = {0};
    for (size_t rank = 0; rank < ENERGY_CHANNEL_COUNT; rank++) {
        enum channel channel = energy_channel_ranked(sensor->info, rank);
        if (channels & CHANNEL_BIT(channel) && covered_s(sensor, channel) > 0 &&
            (!choice.has_energy || is_better(sensor, channel, choice.best)))
            choice = (struct source_choice){true, channel};
    }
    return choice;
}

/* How far the counter's mean power lies from any that the power readings allow: 1 if it is among
 * those. The whole recording is compared, so that every range gets the same verdict. */
static double counter_ratio(const struct energy_source *counter, const struct energy_source *power)
{
    double seconds = span_seconds(energy_source_span(counter)),
           power_s = span_seconds(energy_source_span(power));
    double apart_s = fabs(ns_to_s(counter->first.t_ns - power->first.t_ns)) +
                     fabs(ns_to_s(counter->filter.last.t_ns - power->filter.last.t_ns));
    VEC_EACH (interval, &power->intervals.longest)
        if (ns_to_s(interval->silent_ns) >= power->timing.gap_after_s)
            apart_s += ns_to_s(interval->silent_ns);
    if (apart_s > POLLED_REPEAT_S + seconds / 4)
        return 1;
    double swing_w = power->overall.peak_w - power->overall.lowest_w;
    /* Polls see only moments, so few of them give a poor mean. */
    double slack_w =
        swing_w * ((apart_s + AVERAGING_S) / seconds + 1 / sqrt((double)power->filter.accepted));
    double mean_w = power->overall.joules / power_s, counter_w = counter->overall.joules / seconds;
    double low_w = fmax(mean_w - slack_w, power->overall.lowest_w);
    double high_w = seconds < MIN_COMPARED_S ? INFINITY : mean_w + slack_w;
    return fmax(fmax(low_w / counter_w, counter_w / high_w) / (1 + READ_SKEW_S / seconds), 1);
}

/* An MI100's counter can stand still, or wander up and down near zero. */
static enum counter_verdict judge_counter(const struct energy_source *counter,
                                          const struct energy_source *power)
{
    const struct sample_filter *filter = &counter->filter;
    if (filter->impossible >= MIN_STEPS_BACK &&
        (double)filter->impossible > MAX_SHARE_BACK * (double)filter->accepted)
        return COUNTER_BROKEN;
    if (filter->accepted < 2)
        return ns_to_s(counter->sampled_ns - counter->first.t_ns) > MIN_STUCK_S ? COUNTER_BROKEN
                                                                                : COUNTER_SOUND;
    double ratio = counter_ratio(counter, power);
    if (ratio > BROKEN_RATIO)
        return COUNTER_BROKEN;
    return ratio > DOUBTFUL_RATIO ? COUNTER_DOUBTFUL : COUNTER_SOUND;
}

/* Whether the power readings cover a time for which the counter has no energy. */
static bool outlasts_counter(const struct candidates *sensor, enum channel power)
{
    double counted_s =
        covered_s(sensor, CHANNEL_ENERGY_MJ) - sensor->sources[CHANNEL_ENERGY_MJ].frozen_s;
    double period_s = sensor->sources[CHANNEL_ENERGY_MJ].timing.period_s;
    return gapless_s(sensor, power) - counted_s > fmax(POLLED_REPEAT_S, 3 * period_s);
}

struct source_choice source_choose(const struct candidates *sensor)
{
    const struct energy_source *counter = &sensor->sources[CHANNEL_ENERGY_MJ];
    struct source_choice choice = choose_among(sensor, ENERGY_CHANNELS);
    struct source_choice polled = choose_among(sensor, ENERGY_CHANNELS & ~CHANNELS(ENERGY_MJ));
    if (!sensor->info->counter_is_best || !sensor_is_gpu(sensor->info) ||
        !counter->filter.accepted || !polled.has_energy)
        return choice;
    const struct energy_source *power = &sensor->sources[polled.best];
    enum counter_verdict verdict =
        outlasts_counter(sensor, polled.best) ? COUNTER_BROKEN : judge_counter(counter, power);
    return (struct source_choice){true, verdict == COUNTER_BROKEN ? polled.best : choice.best,
                                  verdict,
                                  power->overall.joules / span_seconds(energy_source_span(power))};
}
