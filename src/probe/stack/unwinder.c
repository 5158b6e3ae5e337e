#include "probe/stack/unwinder.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/os/debug_log.h"
#include "base/os/dlsym_table.h"
#include "probe/connection.h"
#include "probe/support/got_hook.h"
#include "probe/support/probe_path.h"
#include "probe/thread_state.h"

#define NO_PIPE (-1)

static struct {
    int (*backtrace)(void **addresses, int max_count);
    /* Each side raises its own count before it reads the other's. */
    atomic_int inside, forks, pauses;
} unwinder;

/* libunwind tests an address by writing from it into a pipe. A program may close that and open a
 * file under the same number, which would then be written to. So it gets no pipe. */
static int on_pipe2(int *ends, int flags)
{
    (void)flags;
    ends[0] = ends[1] = NO_PIPE;
    return 0;
}

/* rt_sigprocmask() reads its mask before it checks the operation: EINVAL means readable, EFAULT
 * not. */
static bool is_readable(long address)
{
    const long no_operation = -1, mask_bytes = 8;
    long aligned = address & -mask_bytes;
    return aligned && syscall(SYS_rt_sigprocmask, no_operation, aligned, NULL, mask_bytes) < 0 &&
           errno == EINVAL;
}

static long on_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    if (number == SYS_write && (int)a == NO_PIPE)
        return is_readable(b) ? c : -1;
    return syscall(number, a, b, c, d, e, f);
}

#ifdef __x86_64__
struct tls_index {
    unsigned long module, offset;
};

void *__tls_get_addr(struct tls_index *index);

THREAD_PART(char *, tls_block_of, NULL); /* libunwind's thread-local variables */

/* glibc's __tls_get_addr() may call realloc() and free() after libraries are loaded or unloaded, so
 * its result is cached. */
__attribute__((force_align_arg_pointer)) static void *on_tls_get_addr(struct tls_index *index)
{
    struct thread_state *thread = thread_state_peek();
    if (!thread)
        return __tls_get_addr(index);
    if (!*tls_block_of(thread))
        *tls_block_of(thread) = (char *)__tls_get_addr(index) - index->offset;
    return *tls_block_of(thread) + index->offset;
}
#endif

/* The wait is bounded, because the other side may be waiting for this thread. */
static bool await_zero(const atomic_int *count)
{
    int64_t until_ns = atomic_load(count) ? clock_now_ns() + NS_PER_S : 0;
    while (atomic_load(count) && clock_now_ns() < until_ns)
        syscall(SYS_nanosleep, &(struct timespec){0, 20 * NS_PER_US}, NULL); /* not cancellable */
    return !atomic_load(count);
}

bool unwinder_enter(bool in_handler)
{
    do {
        unwinder.inside++;
        if (!unwinder.forks && !(in_handler && unwinder.pauses))
            return true;
        unwinder.inside--;
    } while (!in_handler && await_zero(&unwinder.forks));
    return false;
}

void unwinder_leave(void)
{
    unwinder.inside--;
}

void unwinder_pause(void)
{
    unwinder.pauses++;
    await_zero(&unwinder.inside);
}

void unwinder_resume(void)
{
    unwinder.pauses--;
}

static void before_fork(void)
{
    unwinder.forks++;
    await_zero(&unwinder.inside);
}

static void after_fork_in_parent(void)
{
    unwinder.forks--;
}

static void after_fork_in_child(void)
{
    unwinder.inside = unwinder.forks = unwinder.pauses = 0;
}

/* Opened privately, since it also defines the functions that C++ exceptions use. */
bool unwinder_open(void)
{
    char path[PATH_MAX];
    void *library =
        probe_relative_path(UNWINDER_FILE_NAME, path) ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
    if (!library ||
        symbols_load(library, &(struct symbol){"unw_backtrace", &unwinder.backtrace}, 1)) {
        const char *cause = dlerror();
        connection_send_note("no call paths were recorded: %s; install ergtrace again",
                             cause ? cause : "no unwinder");
        return false;
    }
    const struct got_hook hooks[] = {
        {"pipe2", (void (*)(void))on_pipe2},
        {"syscall", (void (*)(void))on_syscall},
#ifdef __x86_64__
        {"__tls_get_addr", (void (*)(void))on_tls_get_addr},
#endif
    };
    DEBUG_LOG("callpaths", "loaded %s", path);
    got_hook_install(library, hooks, COUNT_OF(hooks));
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    return true;
}

int unwinder_backtrace(void **addresses, int max_count)
{
    return unwinder.backtrace(addresses, max_count);
}
