/* A GPU's idle power, from the times when nothing ran. It is higher while a process holds a
 * context, since the clocks then stay up, and that is the baseline above which processes are
 * charged. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define IDLE_WINDOWS 31

/* The latest idle windows' powers, in a ring. */
struct idle_windows {
    double watts[IDLE_WINDOWS], median_w;
    size_t count;
};

/* A zeroed one knows nothing. */
struct idle_power {
    struct idle_windows with_context, without_context;
    double lowest_w; /* of any window with a context; 0 if there was none */
};

struct idle_estimate {
    double watts, low_w, high_w;
};

/* The lower of two middle values. It sorts them. */
double lower_median(double *values, size_t count);

void idle_power_add_idle(struct idle_power *idle, bool has_context, double watts);
void idle_power_add_busy(struct idle_power *idle, double watts);

static inline bool idle_power_is_measured(const struct idle_power *idle)
{
    return idle->with_context.count > 0;
}

/* Until it is measured, the estimate is the power without a context, or else 0. */
struct idle_estimate idle_power_estimate(const struct idle_power *idle);
/* Whether a window without utilization drew too much to have been idle. */
bool idle_power_is_exceeded(const struct idle_power *idle, double watts);
