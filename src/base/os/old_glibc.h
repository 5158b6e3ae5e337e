/* What glibc 2.28 lacks. Where it is needed, the build includes this in every file. */
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

static inline pid_t gettid(void)
{
    return (pid_t)syscall(SYS_gettid);
}
