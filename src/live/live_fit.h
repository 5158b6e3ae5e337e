/* The process that fits a recording while it runs, and serves its counters.
 *
 * It is apart from the recorder, so that no fault or delay in the fit can lose an event. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct live_fit_options {
    const char *folder, *host;
    const char *prometheus; /* the address to serve at, or NULL */
};

struct live_fit {
    pid_t pid;     /* or 0 */
    char url[320]; /* of the metrics, or empty */
};

/* Call it before the recorder starts any thread. Only a failure to serve the metrics is an error.
 */
bool live_fit_start(struct live_fit *fit, struct live_fit_options options, struct error *error);
/* Ends the process, if there is one. */
void live_fit_stop(struct live_fit *fit);
