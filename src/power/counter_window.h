/* An energy counter's power is taken over windows of several steps. Over one short step, the jitter
 * between the counter's updates and our reads would look like a peak. */
#pragma once

#include "base/hardware/reading.h"
#include "base/span.h"

#define COUNTER_WINDOW_S 0.1
#define MAX_FINISHED_WINDOWS 2

struct counter_window {
    struct span read;           /* from its first reading to its last */
    struct reading from, until; /* those readings, or the ends of the range between them */
};

/* A zeroed one is ready for use. */
struct counter_windows {
    struct counter_window complete; /* held back, since it gets any steps that are left over */
    struct counter_window open;
    bool has_complete;
    int open_steps;
};

/* Adds a step that overlaps the range. Returns how many windows it put into `finished`. */
size_t counter_windows_add(struct counter_windows *windows, struct span range,
                           struct reading before, struct reading now,
                           struct counter_window finished[MAX_FINISHED_WINDOWS]);
/* Finishes the last window, if there are enough steps for one. More steps may follow. */
bool counter_windows_flush(struct counter_windows *windows, struct counter_window *finished);

static inline double counter_watts(struct reading from, struct reading until)
{
    return (until.value - from.value) / ns_to_s(until.t_ns - from.t_ns);
}
