#include "sensor/common/energy_counter.h"

#include <math.h>

#define MAX_PLAUSIBLE_W 2000.0 /* for any device whose counter wraps */
#define MAX_STALENESS_S 0.1
#define MAX_MJ 4e18

static bool has_wrapped(const struct counter *counter, struct sample now)
{
    double seconds = ns_to_s(now.t_ns - counter->last.t_ns);
    int64_t ticks = counter->range - counter->last.value + now.value;
    /* Within a second, a wrap is believed only if it implies less than half the range. */
    return counter->range > 0 && (ticks < counter->range / 2 || seconds > 1) &&
           (double)ticks * counter->mj_per_tick <=
               1e3 * MAX_PLAUSIBLE_W * (seconds + MAX_STALENESS_S);
}

static int64_t millijoules_of(struct counter *counter, struct sample now)
{
    if (now.value < 0 || (counter->range > 0 && now.value > counter->range))
        return NO_VALUE;
    if (counter->started && now.value < counter->last.value) {
        if (has_wrapped(counter, now)) {
            counter->wrapped_mj += (double)counter->range * counter->mj_per_tick;
        } else if (!counter->decrease_pending) {
            counter->decrease_pending = true;
            return NO_VALUE;
        }
    }
    counter->started = true;
    counter->decrease_pending = false;
    counter->last = now;
    double mj = counter->wrapped_mj + (double)now.value * counter->mj_per_tick;
    return mj >= 0 && mj < MAX_MJ ? llround(mj) : NO_VALUE;
}

void counter_put(struct counter *counter, int64_t ticks, const struct sample_sink *sink)
{
    struct sample sample = {clock_now_ns(), ticks};
    sample.value = millijoules_of(counter, sample);
    sink->emit(sink->context, CHANNEL_ENERGY_MJ, sample);
}
