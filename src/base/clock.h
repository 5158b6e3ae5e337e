/* Clocks and units of time. All times in a recording are CLOCK_MONOTONIC nanoseconds of the host
 * that made it. */
#pragma once

#include <errno.h>
#include <stdint.h>
#include <time.h>

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)

/* Later than any real time, but small enough that the difference of two times cannot overflow. */
#define TIME_MAX_NS (INT64_MAX / 2 - 1)
#define TIME_MIN_NS (-TIME_MAX_NS)

static inline int64_t clock_read_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

static inline int64_t clock_now_ns(void)
{
    return clock_read_ns(CLOCK_MONOTONIC);
}

/* Wall time minus monotonic time. Uses the fastest of three attempts, since one may be
 * preempted. */
static inline int64_t clock_wall_offset_ns(void)
{
    int64_t offset_ns = 0, fastest_ns = INT64_MAX;
    for (int attempt = 0; attempt < 3; attempt++) {
        int64_t before_ns = clock_now_ns();
        int64_t wall_ns = clock_read_ns(CLOCK_REALTIME);
        int64_t took_ns = clock_now_ns() - before_ns;
        if (took_ns < fastest_ns) {
            fastest_ns = took_ns;
            offset_ns = wall_ns - before_ns - took_ns / 2;
        }
    }
    return offset_ns;
}

static inline struct timespec ns_to_timespec(int64_t ns)
{
    return (struct timespec){.tv_sec = ns / NS_PER_S, .tv_nsec = ns % NS_PER_S};
}

static inline double ns_to_s(int64_t ns)
{
    return (double)ns * 1e-9;
}

/* Saturates, since one wrong time in a log can make a period or a lag centuries long. */
static inline int64_t s_to_ns(double seconds)
{
    double ns = seconds * 1e9;
    if (ns >= (double)TIME_MAX_NS)
        return TIME_MAX_NS;
    return ns > (double)TIME_MIN_NS ? (int64_t)ns : TIME_MIN_NS;
}

static inline void clock_sleep_ns(int64_t duration_ns)
{
    struct timespec left = ns_to_timespec(duration_ns);
    while (nanosleep(&left, &left) != 0 && errno == EINTR) {
    }
}
