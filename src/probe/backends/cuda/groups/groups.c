/* A launch group is a run of launches on one stream, by one thread, with no region's begin or end
 * between them. It is timed as one activity. So a launch costs only a look-up and a lock, and work
 * that runs after its region has ended still belongs to that region.
 *
 * A group also ends when its stream gets an event, is waited for, falls quiet, or has been open for
 * long. But PyTorch waits after each small copy, and a group for each would slow it. So after a
 * brief wait, the group resumes. */
#include "probe/backends/cuda/groups/groups.h"

#include <dlfcn.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/os/debug_log.h"
#include "probe/backends/cuda/groups/driver.h"
#include "probe/backends/cuda/groups/event_timer.h"
#include "probe/backends/cuda/groups/link.h"
#include "probe/connection.h"
#include "probe/regions.h"
#include "probe/stack/python_tasks.h"
#include "probe/trace_window.h"

#define MAX_STREAMS 1024 /* at one time; on further ones, each launch is a group */
#define MAX_GROUP_NS (100 * NS_PER_MS)
#define MAX_RESUME_NS NS_PER_MS       /* from the start of the wait */
#define LAST_EVENT_NS (2 * NS_PER_MS) /* for an idle stream to reach an event */

struct group_stream {
    _Atomic(CUstream) handle; /* NULL in a free slot */
    struct event_timer *_Atomic timer;
    uint32_t number;
    atomic_bool blocking; /* it takes turns with its context's legacy stream */
    bool is_unlisted;     /* only its own thread can reach it, so its groups end at once */

    pthread_mutex_t lock;               /* of the rest; held during a launch */
    _Atomic pthread_t holder;           /* of the lock, or 0 */
    struct command *group;              /* the open one, or NULL */
    struct thread_state *_Atomic owner; /* of the open group */
    uint64_t task;      /* the owner's asyncio region, which changes without a begin or an end */
    int64_t stopped_ns; /* when the group got its last event for a wait; 0 while it runs */
    pthread_t waiter;   /* that waits for all work so far, or 0 */
    _Atomic int64_t idle_since_ns; /* when such a wait returned; TIME_MAX_NS after further work */
    _Atomic int64_t opened_ns;
    atomic_bool inherits; /* its owner has no regions, and so is in those of the main thread */
    atomic_bool launched; /* since the collector last looked */
    atomic_bool expired;  /* another thread wants the group ended */
};

struct group_thread {
    struct group_stream unlisted;
    bool has_regions, is_main;
};

THREAD_PART(struct group_thread, groups_of, NULL);

static struct group_stream streams[MAX_STREAMS];
static atomic_size_t stream_count;
static _Atomic int64_t unlisted_opened_ns; /* of the latest group on any unlisted stream */
static pthread_mutex_t adding = PTHREAD_MUTEX_INITIALIZER;

#define EACH_STREAM(stream)                                                                        \
    for (struct group_stream *stream = streams; stream < streams + stream_count; stream++)

/* Fails if this thread holds the lock. A profiler's callback runs inside the driver's call, and may
 * itself call the driver or begin a region. */
static bool lock_stream(struct group_stream *stream, int (*acquire)(pthread_mutex_t *lock))
{
    pthread_t self = pthread_self();
    if (atomic_load_explicit(&stream->holder, memory_order_relaxed) == self ||
        acquire(&stream->lock) != 0)
        return false;
    atomic_store_explicit(&stream->holder, self, memory_order_relaxed);
    return true;
}

static void unlock_stream(struct group_stream *stream)
{
    atomic_store_explicit(&stream->holder, 0, memory_order_relaxed);
    pthread_mutex_unlock(&stream->lock);
}

static void end_locked_group(struct group_stream *stream)
{
    if (stream->group && !stream->stopped_ns)
        event_timer_stop(stream->group, stream->handle);
    if (stream->group)
        command_track(stream->group);
    stream->group = NULL;
    stream->stopped_ns = 0;
    stream->owner = NULL;
    stream->expired = false;
}

static void end_group(struct group_stream *stream)
{
    if (!stream->owner || !lock_stream(stream, pthread_mutex_lock))
        return;
    end_locked_group(stream);
    unlock_stream(stream);
}

/* The legacy stream and blocking streams wait for each other. So an event that one of them got
 * later would wait for the other's work, and add a dependency that the program never had. */
static void end_groups_in_turn_with(const struct group_stream *next)
{
    EACH_STREAM (stream)
        if (stream != next && stream->owner && stream->timer == next->timer && stream->blocking &&
            next->blocking &&
            (stream->handle == CU_STREAM_LEGACY || next->handle == CU_STREAM_LEGACY))
            end_group(stream);
}

static CUcontext current_context(void)
{
    CUcontext context = NULL;
    group_driver.current_context(&context);
    return context;
}

static struct group_stream *find_stream(CUstream handle)
{
    CUcontext context = handle == CU_STREAM_LEGACY ? current_context() : NULL;
    EACH_STREAM (stream)
        if (stream->handle == handle &&
            (handle != CU_STREAM_LEGACY || event_timer_context(stream->timer) == context))
            return stream;
    return NULL;
}

/* Sets the handle last, since other threads search for it without a lock. */
static bool describe_stream(struct group_stream *stream, CUstream handle)
{
    bool is_default = handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD;
    CUcontext context = is_default ? current_context() : NULL;
    unsigned flags = 0;
    if (!is_default && (group_driver.stream_context(handle, &context) != CUDA_SUCCESS ||
                        group_driver.stream_flags(handle, &flags) != CUDA_SUCCESS))
        return false;
    struct event_timer *timer = context ? event_timer_of(context) : NULL;
    if (!timer)
        return false;
    stream->timer = timer;
    stream->blocking = !(flags & CU_STREAM_NON_BLOCKING);
    stream->number = stream->number ? stream->number : commands_new_stream();
    stream->handle = handle;
    return true;
}

static struct group_stream *add_stream(CUstream handle)
{
    pthread_mutex_lock(&adding);
    struct group_stream *stream = find_stream(handle);
    for (size_t i = 0; !stream && i < MAX_STREAMS; i++)
        if (!streams[i].handle) {
            stream = describe_stream(&streams[i], handle) ? &streams[i] : NULL;
            stream_count = MAX(stream_count, stream ? i + 1 : 0);
            break;
        }
    pthread_mutex_unlock(&adding);
    return stream;
}

/* A stream that is being captured is left alone, since many queries would invalidate its graph. */
static struct group_stream *stream_of(CUstream handle, struct thread_state *thread)
{
    handle = handle ? handle : CU_STREAM_LEGACY;
    struct group_stream *stream = find_stream(handle), *unlisted = &groups_of(thread)->unlisted;
    if (stream || stream_is_capturing(handle))
        return stream;
    if (handle != CU_STREAM_PER_THREAD && (stream = add_stream(handle)))
        return stream;
    unlisted->is_unlisted = true;
    return describe_stream(unlisted, handle) ? unlisted : NULL;
}

static void mark_busy(struct group_stream *stream)
{
    stream->stopped_ns = 0;
    stream->waiter = 0;
    stream->idle_since_ns = TIME_MAX_NS;
}

static void begin_locked_group(struct group_stream *stream, struct thread_state *thread)
{
    if (!stream->handle || !trace_window_contains(clock_now_ns()) ||
        stream_is_capturing(stream->handle))
        return;
    stream->group = event_timer_start(stream->timer, stream->handle, stream->number, thread);
    if (!stream->group)
        return;
    stream->group->name = GROUP_NAME;
    stream->opened_ns = stream->group->submitted_ns;
    stream->inherits = !groups_of(thread)->has_regions;
    stream->owner = thread;
    if (stream->is_unlisted)
        unlisted_opened_ns = stream->opened_ns;
    mark_busy(stream);
}

/* A resumed group covers its gap. If another stream may have worked then, the group would take a
 * share of that work's energy. */
static bool may_resume(const struct group_stream *stopped)
{
    int64_t finished_ns = commands_finished_before_ns();
    if (clock_now_ns() - stopped->stopped_ns > MAX_RESUME_NS || unlisted_opened_ns >= finished_ns)
        return false;
    EACH_STREAM (stream)
        if (stream != stopped && stream->opened_ns >= finished_ns &&
            stream->idle_since_ns > stopped->stopped_ns &&
            event_timer_device(stream->timer) == event_timer_device(stopped->timer))
            return false;
    return true;
}

static struct group_stream *before_work(CUstream handle)
{
    struct thread_state *thread = commands_are_traced() ? thread_state_get() : NULL;
    struct group_stream *stream = thread ? stream_of(handle, thread) : NULL;
    if (!stream)
        return NULL;
    if (stream->owner != thread)
        end_groups_in_turn_with(stream);
    uint64_t task = python_tasks_are_followed ? python_tasks_current() : 0;
    if (!lock_stream(stream, pthread_mutex_lock))
        return NULL;
    if (stream->owner != thread || stream->task != task || stream->expired ||
        (stream->stopped_ns && !may_resume(stream))) {
        end_locked_group(stream);
        begin_locked_group(stream, thread);
        stream->task = task;
    } else if (stream->stopped_ns) {
        mark_busy(stream);
    }
    atomic_store_explicit(&stream->launched, true, memory_order_relaxed);
    return stream;
}

static void after_work(struct group_stream *stream)
{
    if (!stream)
        return;
    if (stream->is_unlisted || stream->expired)
        end_locked_group(stream);
    unlock_stream(stream);
}

static struct group_stream *pausing_stream(CUstream handle)
{
    struct thread_state *thread = commands_are_traced() ? thread_state_get() : NULL;
    struct group_stream *stream = thread ? stream_of(handle, thread) : NULL;
    if (stream)
        end_groups_in_turn_with(stream);
    return stream;
}

static void before_pause(CUstream handle)
{
    struct group_stream *stream = pausing_stream(handle);
    if (stream)
        end_group(stream);
}

static struct group_stream *before_stream_wait(CUstream handle)
{
    struct group_stream *stream = pausing_stream(handle);
    if (!stream || !lock_stream(stream, pthread_mutex_lock))
        return NULL;
    if (stream->group && !stream->stopped_ns) {
        event_timer_stop(stream->group, stream->handle);
        stream->stopped_ns = clock_now_ns();
    }
    stream->waiter = pthread_self();
    unlock_stream(stream);
    return stream;
}

static void after_stream_wait(struct group_stream *stream)
{
    if (!stream || !lock_stream(stream, pthread_mutex_trylock))
        return;
    if (stream->waiter == pthread_self())
        stream->idle_since_ns = MIN(stream->idle_since_ns, clock_now_ns());
    unlock_stream(stream);
}

static void forget_stream(struct group_stream *stream)
{
    if (!lock_stream(stream, pthread_mutex_lock))
        return;
    end_locked_group(stream);
    stream->handle = NULL;
    unlock_stream(stream);
}

static void before_stream_end(CUstream handle)
{
    struct group_stream *stream = handle && commands_are_traced() ? find_stream(handle) : NULL;
    if (stream)
        forget_stream(stream);
}

static void before_context_wait(CUcontext context)
{
    if (!commands_are_traced())
        return;
    context = context ? context : current_context();
    EACH_STREAM (stream)
        if (stream->owner && event_timer_context(stream->timer) == context)
            end_group(stream);
}

/* A primary context may well outlive the call. Its streams are then added again. */
static void release_contexts(struct context_selection selection)
{
    if (!commands_are_traced())
        return;
    bool ended = false;
    EACH_STREAM (stream)
        if (stream->handle && event_timer_is_selected(stream->timer, selection)) {
            ended |= stream->owner != NULL;
            forget_stream(stream);
        }
    if (ended)
        clock_sleep_ns(LAST_EVENT_NS);
    event_timers_release(selection);
}

static void before_context_end(CUcontext context)
{
    release_contexts((struct context_selection){context, ANY_DEVICE});
}

static void before_primary_context_end(CUdevice device)
{
    release_contexts((struct context_selection){NULL, device});
}

/* Never waits for another thread's launch. If one is under way, it ends the group itself. */
static void end_group_soon(struct group_stream *stream)
{
    stream->expired = true;
    if (lock_stream(stream, pthread_mutex_trylock)) {
        end_locked_group(stream);
        unlock_stream(stream);
    }
}

static void on_region_boundary(struct thread_state *thread)
{
    struct group_thread *own = groups_of(thread);
    if (!own->has_regions)
        own->is_main = gettid() == getpid();
    own->has_regions = true;
    if (!commands_are_traced())
        return;
    EACH_STREAM (stream)
        if (stream->owner == thread)
            end_group(stream);
        else if (own->is_main && stream->owner && stream->inherits)
            end_group_soon(stream);
}

static int64_t before_poll(bool is_last)
{
    int64_t now_ns = clock_now_ns(), oldest_ns = TIME_MAX_NS;
    bool ended = false;
    EACH_STREAM (stream) {
        if (!stream->owner)
            continue;
        bool is_quiet = !atomic_exchange(&stream->launched, false);
        if (is_last || is_quiet || now_ns - stream->opened_ns > MAX_GROUP_NS) {
            end_group_soon(stream);
            ended = true;
        }
        oldest_ns = MIN(oldest_ns, stream->opened_ns);
    }
    if (is_last && ended)
        clock_sleep_ns(LAST_EVENT_NS);
    return oldest_ns;
}

bool groups_open(void)
{
    static const struct group_hooks hooks = {
        before_work,         after_work,         before_pause,
        before_stream_wait,  after_stream_wait,  before_stream_end,
        before_context_wait, before_context_end, before_primary_context_end};
    groups_attach_function *attach = (groups_attach_function *)dlsym(RTLD_DEFAULT, GROUPS_ATTACH);
    const char *missing = attach ? group_driver_load() : NULL;
    if (!attach)
        connection_send_note("--regions-only was ignored in one process, because LD_PRELOAD was "
                             "changed; add to that variable, and do not replace it");
    else if (missing)
        connection_send_note("--regions-only was ignored, because the CUDA driver lacks %s",
                             missing);
    if (!attach || missing || !commands_start(before_poll))
        return false;
    DEBUG_LOG("cuda", "attached for --regions-only, without CUPTI");
    regions_watch_boundaries(on_region_boundary);
    attach(&hooks);
    return true;
}
