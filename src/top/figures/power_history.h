/* Reads the power that `top` draws, from the curves that the sensors' joules come from. */
#pragma once

#include "top/figures/snapshot.h"
#include "trace/reader.h"

/* The start of the run on a host's clock. In a joint recording, that is the start of the first job.
 */
static inline int64_t host_origin_ns(const struct trace_host *host)
{
    return host->begin_ns - host->late_ns;
}

/* `span` counts from the start of the run. A step in which a sensor has no readings is NaN. */
void power_history_read(struct power_history *history, struct recording *recording,
                        struct span span);
