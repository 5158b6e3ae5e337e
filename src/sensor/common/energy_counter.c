#include "sensor/common/energy_counter.h"

#include <math.h>

#define HIGHEST_W 2000.0 /* of anything whose counter wraps */
#define STALEST_S 0.1
#define LARGEST_MJ 4e18

static bool has_wrapped(const struct counter *counter, struct sample now)
{
    double seconds = ns_to_s(now.t_ns - counter->last.t_ns);
    int64_t ticks = counter->range - counter->last.value + now.value;
    /* Between reads that are close, the shorter way round is the likelier. */
    return counter->range > 0 && (ticks < counter->range / 2 || seconds > 1) &&
           (double)ticks * counter->mj_per_tick <= 1e3 * HIGHEST_W * (seconds + STALEST_S);
}

static int64_t millijoules_of(struct counter *counter, struct sample now)
{
    if (now.value < 0 || (counter->range > 0 && now.value > counter->range))
        return NO_VALUE;
    if (counter->started && now.value < counter->last.value) {
        if (has_wrapped(counter, now)) {
            counter->wrapped_mj += (double)counter->range * counter->mj_per_tick;
        } else if (!counter->doubting) {
            counter->doubting = true;
            return NO_VALUE;
        }
    }
    counter->started = true;
    counter->doubting = false;
    counter->last = now;
    double mj = counter->wrapped_mj + (double)now.value * counter->mj_per_tick;
    return mj >= 0 && mj < LARGEST_MJ ? llround(mj) : NO_VALUE;
}

void counter_put(struct counter *counter, int64_t ticks, const struct sample_sink *sink)
{
    struct sample sample = {clock_now_ns(), ticks};
    sample.value = millijoules_of(counter, sample);
    sink->emit(sink->context, CHANNEL_ENERGY_MJ, sample);
}
