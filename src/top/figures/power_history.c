#include "top/figures/power_history.h"

#include <math.h>

#include "resolve/sensor_survey.h"
#include "resolve/stream_recording.h"

struct sensor_bins {
    double joules[POWER_BINS], seconds[POWER_BINS];
    struct reading last;
    bool has_last;
};

struct pass {
    const struct host_info *info;
    struct span span;             /* on the host's clock */
    struct sensor_bins **sensors; /* NULL for one that is not counted */
};

static double bin_ns(struct span span)
{
    return (double)(span.until_ns - span.from_ns) / POWER_BINS;
}

static struct span span_of_bin(struct span span, int bin)
{
    return (struct span){span.from_ns + (int64_t)(bin * bin_ns(span)),
                         span.from_ns + (int64_t)((bin + 1) * bin_ns(span))};
}

static void on_power(void *context, const struct power_event *event)
{
    const struct pass *pass = context;
    struct sensor_bins *bins = pass->sensors[event->sensor];
    struct reading next = event->point.reading;
    if (!bins || (bins->has_last && next.t_ns <= bins->last.t_ns))
        return;
    struct span between = span_clip((struct span){bins->last.t_ns, next.t_ns}, pass->span);
    enum reading_kind kind = reading_kind_of(pass->info->sensors.items[event->sensor].best);
    if (bins->has_last && between.from_ns < between.until_ns) {
        int bin = (int)((double)(between.from_ns - pass->span.from_ns) / bin_ns(pass->span));
        for (; bin < POWER_BINS && span_of_bin(pass->span, bin).from_ns < between.until_ns; bin++) {
            struct span step = span_of_bin(pass->span, bin);
            bins->joules[bin] +=
                joules_between(kind, bins->last, next, step.from_ns, step.until_ns);
            bins->seconds[bin] += ns_to_s(span_overlap_ns(step, between));
        }
    }
    bins->last = next;
    bins->has_last = true;
}

/* Sets `counted` for the bins in which the host has a counted sensor. */
static void add_host(struct power_history *history, const struct host_info *info, bool *counted)
{
    int64_t origin_ns = host_origin_ns(info->host);
    struct pass pass = {info,
                        {origin_ns + history->span.from_ns, origin_ns + history->span.until_ns},
                        new_array(info->sensors.count, sizeof(void *))};
    for (size_t i = 0; i < info->sensors.count; i++)
        if (info->sensors.items[i].role == SENSOR_COUNTED)
            pass.sensors[i] = new_array(1, sizeof(struct sensor_bins));
    stream_power(info, on_power, &pass);
    for (size_t i = 0; i < info->sensors.count; i++) {
        const struct sensor_bins *bins = pass.sensors[i];
        for (int bin = 0; bins && bin < POWER_BINS; bin++) {
            if (!span_overlap_ns(span_of_bin(pass.span, bin), info->range))
                continue;
            history->watts[bin] +=
                bins->seconds[bin] > 0 ? bins->joules[bin] / bins->seconds[bin] : NAN;
            counted[bin] = true;
        }
        free(pass.sensors[i]);
    }
    free(pass.sensors);
}

void power_history_read(struct power_history *history, struct recording *recording,
                        struct span span)
{
    *history = (struct power_history){span};
    bool counted[POWER_BINS] = {false};
    for (size_t i = 0; span.from_ns < span.until_ns && i < recording->hosts.count; i++) {
        struct host_info info;
        host_info_build(&info, recording, &recording->hosts.items[i],
                        (struct time_range){.since_ns = span.from_ns, .until_ns = span.until_ns});
        if (span_seconds(info.range) > 0 && sensor_survey(&info, 0))
            add_host(history, &info, counted);
        host_info_free(&info);
    }
    for (int bin = 0; bin < POWER_BINS; bin++)
        history->watts[bin] = counted[bin] ? history->watts[bin] : NAN;
}
