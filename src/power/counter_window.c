#include "power/counter_window.h"

/* The slowest counters update every 0.1 s, so either limit bounds the jitter to a quarter. */
#define WINDOW_STEPS 4
#define LONG_STEP_S 0.4 /* such a step is a window by itself */

static struct counter_window window_of_step(struct span range, struct reading before,
                                            struct reading now)
{
    struct counter_window step = {{before.t_ns, now.t_ns}, before, now};
    double watts = counter_watts(before, now);
    if (before.t_ns < range.from_ns)
        step.from = (struct reading){range.from_ns,
                                     before.value + watts * ns_to_s(range.from_ns - before.t_ns)};
    if (now.t_ns > range.until_ns)
        step.until = (struct reading){range.until_ns,
                                      now.value - watts * ns_to_s(now.t_ns - range.until_ns)};
    return step;
}

static struct counter_window joined(struct counter_window first, struct counter_window second)
{
    return (struct counter_window){
        {first.read.from_ns, second.read.until_ns}, first.from, second.until};
}

bool counter_windows_flush(struct counter_windows *windows, struct counter_window *finished)
{
    if (!windows->has_complete)
        return false;
    *finished = windows->open_steps ? joined(windows->complete, windows->open) : windows->complete;
    *windows = (struct counter_windows){0};
    return true;
}

size_t counter_windows_add(struct counter_windows *windows, struct span range,
                           struct reading before, struct reading now,
                           struct counter_window finished[MAX_FINISHED_WINDOWS])
{
    struct counter_window step = window_of_step(range, before, now);
    if (span_seconds(step.read) >= LONG_STEP_S) {
        size_t count = counter_windows_flush(windows, finished);
        windows->open_steps = 0;
        finished[count] = step;
        return count + 1;
    }
    windows->open = windows->open_steps++ ? joined(windows->open, step) : step;
    if (windows->open_steps < WINDOW_STEPS || span_seconds(windows->open.read) < COUNTER_WINDOW_S)
        return 0;
    size_t count = windows->has_complete;
    finished[0] = windows->complete;
    *windows = (struct counter_windows){.complete = windows->open, .has_complete = true};
    return count;
}
