/* libergtrace-sampling.so, which is preloaded. It starts CPU sampling on every new thread, and
 * pauses it during dlclose(). */
#include <errno.h>
#include <pthread.h>
#include <stdbool.h>

#include "base/memory.h"
#include "base/os/debug_log.h"
#include "base/os/dlsym_table.h"
#include "probe/support/environment.h"
#include "trace/ipc/messages.h"

static void (*sample_thread)(void);
static int (*close_unsampled)(int (*close_library)(void *), void *library);

/* Cached, because dlsym() takes a lock that is held while a library's constructor runs. */
static struct {
    __typeof__(pthread_create) *create_thread;
    __typeof__(dlclose) *close_library;
} next;

static void find_next(void)
{
    const struct symbol symbols[] = {{"pthread_create", &next.create_thread},
                                     {"dlclose", &next.close_library}};
    symbols_load(RTLD_NEXT, symbols, COUNT_OF(symbols));
}

struct start {
    void *(*run)(void *);
    void *argument;
};

__attribute__((constructor)) static void load_probe(void)
{
    const char *path = getenv(ENV_PROBE);
    void *probe = path ? dlopen(path, RTLD_NOW) : NULL;
    const struct symbol symbols[] = {{"ergtrace_probe_sample_thread", &sample_thread},
                                     {"ergtrace_probe_close_library", &close_unsampled}};
    if (probe && !symbols_load(probe, symbols, COUNT_OF(symbols)))
        sample_thread();
    else
        DEBUG_LOG("cpu-sampling", "not attached: %s", path ? dlerror() : ENV_PROBE " is not set");
}

static void *run_sampled(void *boxed)
{
    struct start start = *(struct start *)boxed;
    free(boxed);
    if (sample_thread)
        sample_thread();
    return start.run(start.argument);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
EXPORTED int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                            void *(*run)(void *), void *argument)
{
    find_next();
    struct start *start = malloc(sizeof *start);
    if (!start || !next.create_thread) {
        free(start);
        return EAGAIN;
    }
    *start = (struct start){run, argument};
    int result = next.create_thread(thread, attributes, run_sampled, start);
    if (result != 0)
        free(start);
    return result;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
EXPORTED int dlclose(void *library)
{
    find_next();
    if (!next.close_library)
        return -1;
    return close_unsampled ? close_unsampled(next.close_library, library)
                           : next.close_library(library);
}
