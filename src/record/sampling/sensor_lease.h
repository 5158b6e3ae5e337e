/* The right to sample a sensor, which one of a job's recorders on each host has at a time. */
#pragma once

#include <stdbool.h>

struct lease {
    int fd; /* while it is held, or -1 */
    bool was_unanswered;
};

/* `scope` is the same for the recorders that compete. Returns whether this one is to sample. */
bool lease_acquire(struct lease *lease, const char *scope, const char *sensor_id);
/* The holder calls this regularly. */
void lease_serve(const struct lease *lease);
void lease_release(struct lease *lease);
