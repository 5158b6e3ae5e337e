/* CUDA and HIP give only the time between two events. So a device's clock is counted from one event
 * that is kept for a while. */
#pragma once

#include "probe/device/timed_commands.h"

struct event_clock {
    void *reference; /* or NULL. The back end destroys it */
    int64_t reference_ns;
};

typedef bool elapsed_function(void *from, void *to, float *duration_ms);

/* Reads a finished command's times by the device's clock. Its first event may become the reference,
 * and the command then holds the old one in its place. */
bool event_clock_read(struct event_clock *clock, elapsed_function *elapsed, struct command *command,
                      int64_t *start_ns, int64_t *duration_ns);
