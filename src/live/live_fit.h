/* The process that fits a recording while it runs, and serves its counters.
 *
 * It is apart from the recorder, so that no fault or delay in the fit can lose an event. The
 * recorder has threads and cannot fork it again, so a keeper between them restarts it, and holds
 * the port meanwhile. */
#pragma once

#include <stdatomic.h>
#include <sys/types.h>

#include "base/error.h"

struct live_fit_options {
    const char *folder, *host;
    const char *prometheus; /* the address to serve at, or NULL */
    void (*tell)(const char *message);
};

struct live_fit {
    pid_t keeper_pid;   /* or 0 */
    atomic_bool *stops; /* shared with the keeper */
    char url[320];      /* of the metrics, or empty */
    void (*tell)(const char *message);
};

/* Call it before the recorder starts any thread. Only a failure to serve the metrics is an error.
 */
bool live_fit_start(struct live_fit *fit, struct live_fit_options options, struct error *error);
/* Tells the user if the keeper was killed, since nothing can restart it. It does not block. */
void live_fit_watch(struct live_fit *fit);
/* Ends the processes, if there are any, and waits for that. */
void live_fit_stop(struct live_fit *fit);
