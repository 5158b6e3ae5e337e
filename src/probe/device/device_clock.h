/* Estimates the offset and drift of a device's clock from bounds. Not every vendor can read both
 * clocks at once, but every command gives bounds: it starts after it was submitted, and ends before
 * it is seen to have ended. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define CLOCK_FIXES 32

/* At `device_ns`, host time minus device time was between `min_ns` and `max_ns`. */
struct clock_bounds {
    int64_t device_ns, min_ns, max_ns;
};

struct device_clock {
    bool known;
    int64_t anchor_ns, offset_ns; /* the offset at that time of the device */
    double drift;                 /* of the offset, for each nanosecond */
    /* The tightest bounds of each of the latest periods, for the drift. */
    struct clock_bounds fixes[CLOCK_FIXES];
    uint64_t fix_count;
    int64_t period_began_ns;
};

/* Moves the estimate no further than the bounds demand, so that times stay smooth. */
void device_clock_bound(struct device_clock *clock, struct clock_bounds bounds);
int64_t device_clock_to_host(const struct device_clock *clock, int64_t device_ns);
