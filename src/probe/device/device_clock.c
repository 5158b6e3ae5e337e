#include "probe/device/device_clock.h"

#include "base/clock.h"
#include "base/memory.h"

#define PERIOD_NS (250 * NS_PER_MS)
#define MAX_FIX_WIDTH_NS (200 * NS_PER_US)
#define MAX_DRIFT 1e-3 /* beyond any crystal, so one of the clocks was set */
#define MAX_DRIFT_ERROR 1e-5

static int64_t offset_at(const struct device_clock *clock, int64_t device_ns)
{
    return clock->offset_ns + (int64_t)(clock->drift * (double)(device_ns - clock->anchor_ns));
}

static int64_t width_of(const struct clock_bounds *bounds)
{
    return bounds->max_ns - bounds->min_ns;
}

static struct clock_bounds *fix_at(struct device_clock *clock, uint64_t number)
{
    return &clock->fixes[number % CLOCK_FIXES];
}

/* From the earlier fix that gives the smallest error. */
static void fit_drift(struct device_clock *clock)
{
    const struct clock_bounds *last = fix_at(clock, clock->fix_count - 1);
    double min_error = MAX_DRIFT_ERROR;
    for (uint64_t back = 2; back <= MIN(clock->fix_count, CLOCK_FIXES); back++) {
        const struct clock_bounds *fix = fix_at(clock, clock->fix_count - back);
        double apart_ns = (double)(last->device_ns - fix->device_ns);
        double error = (double)(width_of(fix) + width_of(last)) / 4 / apart_ns;
        double drift =
            ((double)(last->min_ns - fix->min_ns) + (double)(last->max_ns - fix->max_ns)) / 2 /
            apart_ns;
        if (apart_ns >= PERIOD_NS && error < min_error && drift < MAX_DRIFT && drift > -MAX_DRIFT) {
            min_error = error;
            clock->drift = drift;
        }
    }
}

static void add_fix(struct device_clock *clock, const struct clock_bounds *bounds)
{
    if (!clock->fix_count || bounds->device_ns - clock->period_began_ns >= PERIOD_NS) {
        clock->period_began_ns = bounds->device_ns;
        clock->fix_count++;
    } else if (width_of(bounds) >= width_of(fix_at(clock, clock->fix_count - 1))) {
        return;
    }
    *fix_at(clock, clock->fix_count - 1) = *bounds;
    fit_drift(clock);
}

void device_clock_bound(struct device_clock *clock, struct clock_bounds bounds)
{
    bounds.max_ns = MAX(bounds.max_ns, bounds.min_ns);
    int64_t offset_ns = clock->known ? offset_at(clock, bounds.device_ns) : bounds.min_ns;
    clock->known = true;
    clock->anchor_ns = bounds.device_ns;
    clock->offset_ns = CLAMP(offset_ns, bounds.min_ns, bounds.max_ns);
    if (width_of(&bounds) <= MAX_FIX_WIDTH_NS)
        add_fix(clock, &bounds);
}

int64_t device_clock_to_host(const struct device_clock *clock, int64_t device_ns)
{
    return device_ns + offset_at(clock, device_ns);
}
