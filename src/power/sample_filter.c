#include "power/sample_filter.h"

#include <math.h>

#define MAX_TIMES_LIMIT 2.0 /* real spikes exceed a GPU's power limit by 30% */
#define MAX_CPU_W 5e3
#define MAX_OTHER_W 1e8
#define RECENT_S 1.0

/* Only a GPU's limit is a bound: a CPU's is a long-term mean, which turbo exceeds severalfold. */
static double max_possible_w(const struct sensor_info *info)
{
    if (sensor_is_of_cpu(info))
        return MAX_CPU_W;
    return info->limit_w > 0 && sensor_is_gpu(info) ? MAX_TIMES_LIMIT * info->limit_w : MAX_OTHER_W;
}

/* Returns whether the power since the last reading is known. If a counter falls or jumps, that step
 * is filled in at the recent rate. Without a rate, it waits for the first possible step. */
static bool step_counter(struct sample_filter *filter, struct sample sample, double max_w)
{
    struct sample base = filter->base;
    double seconds = ns_to_s(sample.t_ns - base.t_ns);
    double joules = ((double)sample.value - (double)base.value) / 1e3;
    if (joules == 0)
        return false; /* not updated yet, or frozen: either way not a measured zero */
    filter->base = sample;
    if (joules < 0 || joules > max_w * (seconds + COUNTER_UPDATE_S)) {
        filter->impossible++;
        filter->last_watts = filter->recent_w;
        filter->is_estimated = filter->accepted > 1;
        return filter->is_estimated;
    }
    filter->last_watts = joules / seconds;
    filter->recent_s = fmin(filter->recent_s + seconds, fmax(RECENT_S, seconds));
    filter->recent_w += (filter->last_watts - filter->recent_w) * seconds / filter->recent_s;
    filter->is_estimated = base.t_ns != filter->last.t_ns;
    return true;
}

bool sample_filter_apply(struct sample_filter *filter, const struct sensor_info *info,
                         enum channel channel, struct sample sample, struct reading *reading)
{
    double max_w = max_possible_w(info);
    *reading = (struct reading){sample.t_ns, (double)sample.value / 1e3};
    if (reading_kind_of(channel) == READING_WATTS) {
        if (sample.value < (info->may_read_zero ? 0 : 1) || reading->value > max_w) {
            filter->impossible++;
            return false;
        }
        filter->last_watts = reading->value;
    } else if (!filter->accepted) {
        filter->base = sample;
    } else if (step_counter(filter, sample, max_w)) {
        reading->value =
            filter->last.value + filter->last_watts * ns_to_s(sample.t_ns - filter->last.t_ns);
    } else {
        return false;
    }
    filter->last = *reading;
    filter->accepted++;
    return true;
}
