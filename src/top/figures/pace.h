/* Paces the refreshes: one in each interval, unless they would take over a quarter of a core. */
#pragma once

#include <sys/resource.h>

#include "base/clock.h"
#include "base/memory.h"

#define WALL_TIME_PER_CPU_TIME 4

struct pace {
    int64_t started_ns, cpu_ns;
};

/* Of all threads, and of the processes that analyse a job's hosts. */
static inline int64_t pace_cpu_ns(void)
{
    struct rusage children;
    getrusage(RUSAGE_CHILDREN, &children);
    return clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) +
           (children.ru_utime.tv_sec + children.ru_stime.tv_sec) * NS_PER_S +
           (children.ru_utime.tv_usec + children.ru_stime.tv_usec) * NS_PER_US;
}

static inline struct pace pace_start(void)
{
    return (struct pace){clock_now_ns(), pace_cpu_ns()};
}

/* The time for the next refresh. Call it when the one that began with `pace` is done. */
static inline int64_t pace_next_ns(struct pace pace, int64_t interval_ns)
{
    int64_t spread_ns = WALL_TIME_PER_CPU_TIME * (pace_cpu_ns() - pace.cpu_ns);
    return pace.started_ns + MAX(interval_ns, spread_ns);
}
