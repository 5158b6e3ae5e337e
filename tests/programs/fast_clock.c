/* A preloaded library that adds a second to the monotonic clock at every reading, so that short
 * work seems long. */
#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    static atomic_int readings;
    int status = (int)syscall(SYS_clock_gettime, clock_id, tp);
    if (clock_id == CLOCK_MONOTONIC)
        tp->tv_sec += ++readings;
    return status;
}
