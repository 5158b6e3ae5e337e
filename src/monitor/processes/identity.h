/* Who a GPU's process is, from /proc. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "monitor/processes/cgroup.h"

struct process_identity {
    pid_t pid;            /* as the driver numbers it */
    uint64_t start_ticks; /* tells it from a later process with that pid; 0 if /proc lacks it */
    bool found;           /* /proc shows this very process, so what follows is known */
    char name[16];        /* empty unless the process is this user's own */
    struct workload workload;
};

/* `known` is the identity that this pid had before, or NULL. It is returned if it still holds, or
 * if the process has gone. */
struct process_identity process_identify(pid_t pid, const struct process_identity *known);
