#include "attribute/threads/thread_limit.h"

#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"

static bool shares_cores;

/* 0 if the text is no whole number above 0. */
static size_t parse_count(const char *text)
{
    char *end = NULL;
    long count = text ? strtol(text, &end, 10) : 0;
    return count > 0 && !*end ? (size_t)count : 0;
}

static size_t allowed_cores(void)
{
    cpu_set_t allowed;
    /* This fails only on a machine with more cores than the set holds. */
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0
               ? (size_t)CPU_COUNT(&allowed)
               : (size_t)MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
}

size_t thread_limit(void)
{
    size_t asked = parse_count(getenv(ENV_THREADS));
    if (asked)
        return asked;
    return shares_cores ? 1 : allowed_cores();
}

void thread_limit_share_cores(void)
{
    shares_cores = true;
}

bool thread_limit_check(struct error *error)
{
    const char *text = getenv(ENV_THREADS);
    return !text || !*text || parse_count(text) ||
           error_set(error, "%s is '%s', which is ignored; set it to a number of threads, from 1",
                     ENV_THREADS, text);
}
