/* A callback through which long work reports its progress. A zeroed one does nothing. */
#pragma once

#include <stdbool.h>

struct progress {
    void (*report)(void *context, double fraction_done);
    void *context;
};

static inline void progress_report(const struct progress *progress, double fraction_done)
{
    if (progress->report)
        progress->report(progress->context, fraction_done);
}
