/* Follows one recorder's part of a running recording: keeps its host's cache up to date, and adds
 * what is new to the counters. */
#pragma once

#include <limits.h>
#include <pthread.h>
#include <sys/types.h>

#include "live/run_counters.h"

struct follower {
    const char *folder;
    pid_t recorder_pid;
    struct run_counters *counters; /* or NULL */
    pthread_mutex_t lock;          /* of the counters */
    int64_t counted_until_ns;      /* on the recorder's clock; or 0 */
    const char *host;              /* or NULL for any */
    char backup[PATH_MAX];         /* `folder`, once a later recording has moved the files */
};

/* Returns the time that it took to open the recording, which grows with its length. */
int64_t follower_update(struct follower *follower);
