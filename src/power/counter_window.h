/* Averages an energy counter's power over windows of several steps. Over a single step, the jitter
 * between the counter's updates and our reads would look like a peak. */
#pragma once

#include "base/hardware/reading.h"

#define COUNTER_WINDOW_S 0.1
#define COUNTER_WINDOW_STEPS 4

struct counter_window {
    struct reading from;
    int steps;
};

/* Returns whether this step completes the window. The next step then begins a new one. */
static inline bool counter_window_add(struct counter_window *window, struct reading before,
                                      struct reading now)
{
    if (window->steps++ == 0)
        window->from = before;
    bool complete = ns_to_s(now.t_ns - window->from.t_ns) >= COUNTER_WINDOW_S &&
                    window->steps >= COUNTER_WINDOW_STEPS;
    window->steps = complete ? 0 : window->steps;
    return complete;
}
