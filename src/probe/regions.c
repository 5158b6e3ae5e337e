/* The probe records only where regions begin and end. The report works out the nesting. */
#include "probe/regions.h"

#include <unistd.h>

#include "probe/backend.h"
#include "probe/connection.h"
#include "probe/stack/python_tasks.h"
#include "probe/support/caller_state.h"
#include "probe/support/environment.h"
#include "probe/trace_window.h"

struct region_state {
    uint64_t unsent[REGION_STACK_COUNT]; /* a bit for each open region, the innermost lowest */
    uint64_t sent;                       /* likewise, of all stacks together */
    bool started;
    unsigned loop_depth;
};

THREAD_PART(struct region_state, regions_of, NULL);

static bool disabled, forked;
static atomic_bool in_use;
static void (*_Atomic boundary_watcher)(struct thread_state *thread);

static void after_fork_in_child(void)
{
    forked = true;
}

__attribute__((constructor)) static void read_settings(void)
{
    disabled = environment_integer(ENV_NO_REGIONS, 0);
    pthread_atfork(NULL, NULL, after_fork_in_child);
}

/* Launches are marked only once there is a region to attribute them to. */
__attribute__((noinline)) static void start_thread(struct thread_state *thread)
{
    struct caller_state state = caller_state_save();
    struct region_state *regions = regions_of(thread);
    regions->started = true;
    /* A forked child goes on to end regions that its parent began. Those ends are not sent. */
    if (forked && gettid() == getpid())
        memset(regions->unsent, 0xff, sizeof regions->unsent);
    in_use = true;
    thread_ring_prefault(&thread->ring);
    backends_mark_launches();
    caller_state_restore(state);
}

struct thread_state *thread_for_regions(void)
{
    struct thread_state *thread = disabled ? NULL : thread_state_get();
    if (thread && !regions_of(thread)->started)
        start_thread(thread);
    return thread;
}

struct thread_state *thread_in_recorded_region(void)
{
    struct thread_state *thread = thread_for_regions();
    if (!thread || !(regions_of(thread)->unsent[STACK_ERGTRACE] & 1))
        return thread;
    return python_tasks_are_followed && python_tasks_current() ? thread : NULL;
}

unsigned *regions_loop_depth(struct thread_state *thread)
{
    return &regions_of(thread)->loop_depth;
}

bool regions_are_in_use(void)
{
    return in_use;
}

void regions_watch_boundaries(void (*on_boundary)(struct thread_state *thread))
{
    boundary_watcher = on_boundary;
}

__attribute__((noinline)) static void call_watcher(struct thread_state *thread)
{
    struct caller_state state = caller_state_save();
    boundary_watcher(thread);
    caller_state_restore(state);
}

static void cross_boundary(struct thread_state *thread)
{
    if (boundary_watcher)
        call_watcher(thread);
}

static bool begin(struct thread_state *thread, struct mark_type type, const char *name,
                  size_t length, struct mark mark)
{
    cross_boundary(thread);
    return trace_window_contains(mark.t_ns) &&
           thread_ring_mark(&thread->ring, type, name, length, mark);
}

static void end(struct thread_state *thread, enum region_kind kind, struct mark mark)
{
    cross_boundary(thread);
    thread_ring_mark_hashed(&thread->ring, (struct mark_type){MARK_END, kind}, 0, mark);
}

static struct thread_state *note_push(struct thread_state *thread, unsigned stack, bool sent)
{
    struct region_state *regions = regions_of(thread);
    regions->unsent[stack] = regions->unsent[stack] << 1 | !sent;
    regions->sent = regions->sent << 1 | sent;
    return sent ? thread : NULL;
}

__attribute__((flatten)) struct thread_state *region_push(unsigned stack, enum region_kind kind,
                                                          enum execution_space space,
                                                          const char *name, size_t length)
{
    struct thread_state *thread = thread_for_regions();
    if (!thread)
        return NULL;
    bool sent = begin(thread, (struct mark_type){MARK_BEGIN, kind, space}, name, length,
                      (struct mark){quick_clock_ns(&thread->clock), stack});
    return note_push(thread, stack, sent);
}

struct thread_state *region_push_hashed(unsigned stack, enum region_kind kind,
                                        enum execution_space space, uint64_t hash)
{
    struct thread_state *thread = thread_for_regions();
    if (!thread)
        return NULL;
    cross_boundary(thread);
    struct mark mark = {quick_clock_ns(&thread->clock), stack};
    bool sent = trace_window_contains(mark.t_ns) &&
                thread_ring_mark_hashed(&thread->ring, (struct mark_type){MARK_BEGIN, kind, space},
                                        hash, mark);
    return note_push(thread, stack, sent);
}

__attribute__((flatten)) void region_pop(unsigned stack)
{
    struct thread_state *thread = thread_for_regions();
    if (!thread)
        return;
    if (!(regions_of(thread)->unsent[stack] & 1))
        end(thread, REGION_PUSHED, (struct mark){quick_clock_ns(&thread->clock), stack});
    regions_of(thread)->unsent[stack] >>= 1;
    regions_of(thread)->sent >>= 1;
}

/* A region that outlasts its stretch also gets the untraced energy, so it must keep its work. */
static bool takes_work(struct thread_state *thread, int64_t t_ns)
{
    return trace_window_contains(t_ns) || regions_of(thread)->sent & 1;
}

void region_add_work(struct thread_state *thread, double amount, const char *unit)
{
    struct mark mark = {quick_clock_ns(&thread->clock), 0};
    memcpy(&mark.value, &amount, sizeof amount);
    /* Python gives no work to a task's region that was not recorded. */
    if (takes_work(thread, mark.t_ns) || (python_tasks_are_followed && python_tasks_current()))
        thread_ring_mark(&thread->ring, (struct mark_type){MARK_WORK}, unit,
                         region_name_length(unit), mark);
}

static uint64_t start_at(struct thread_state *thread, int64_t t_ns, const char *name, size_t length)
{
    static _Atomic uint64_t last_id;
    struct mark mark = {t_ns, atomic_fetch_add_explicit(&last_id, 1, memory_order_relaxed) + 1};
    return begin(thread, (struct mark_type){MARK_BEGIN, REGION_RANGE}, name, length, mark)
               ? mark.value
               : 0;
}

uint64_t region_start(const char *name, size_t length)
{
    struct thread_state *thread = thread_for_regions();
    return thread ? start_at(thread, quick_clock_ns(&thread->clock), name, length) : 0;
}

void region_stop(uint64_t id)
{
    struct thread_state *thread = id ? thread_for_regions() : NULL;
    if (thread)
        end(thread, REGION_RANGE, (struct mark){quick_clock_ns(&thread->clock), id});
}

/* What include/ergtrace.h and the Python package call. Programs are built against these. */
EXPORTED void ergtrace_probe_begin(const char *name);
EXPORTED void ergtrace_probe_end(void);
EXPORTED int ergtrace_probe_task_begin(const char *name, const void *id);
EXPORTED void ergtrace_probe_task_end(const void *id);
EXPORTED void ergtrace_probe_work(double amount, const char *unit);
EXPORTED void ergtrace_probe_expect_regions(void);
EXPORTED void ergtrace_probe_past_region(const char *name, int64_t begin_ns, int64_t end_ns);
EXPORTED void ergtrace_probe_note(const char *text);

void ergtrace_probe_begin(const char *name)
{
    region_push(STACK_ERGTRACE, REGION_PUSHED, 0, name, region_name_length(name));
}

void ergtrace_probe_end(void)
{
    region_pop(STACK_ERGTRACE);
}

/* Returns whether the region was recorded. Only then is it to be ended. */
int ergtrace_probe_task_begin(const char *name, const void *id)
{
    struct thread_state *thread = thread_for_regions();
    if (!thread ||
        !begin(thread, (struct mark_type){MARK_BEGIN, REGION_TASK}, name, region_name_length(name),
               (struct mark){quick_clock_ns(&thread->clock), (uintptr_t)id}))
        return false;
    thread->ring.task = (uintptr_t)id;
    return true;
}

void ergtrace_probe_task_end(const void *id)
{
    struct thread_state *thread = thread_for_regions();
    if (thread)
        end(thread, REGION_TASK, (struct mark){quick_clock_ns(&thread->clock), (uintptr_t)id});
}

void ergtrace_probe_work(double amount, const char *unit)
{
    struct thread_state *thread = thread_in_recorded_region();
    if (thread)
        region_add_work(thread, amount, unit);
}

/* A region may begin here, and be reported later by ergtrace_probe_past_region(). */
void ergtrace_probe_expect_regions(void)
{
    struct thread_state *thread = thread_for_regions();
    if (thread)
        cross_boundary(thread);
}

/* For a region whose name is known only afterwards. */
void ergtrace_probe_past_region(const char *name, int64_t begin_ns, int64_t end_ns)
{
    struct thread_state *thread = thread_for_regions();
    uint64_t id = thread ? start_at(thread, begin_ns, name, region_name_length(name)) : 0;
    if (id)
        end(thread, REGION_RANGE, (struct mark){end_ns, id});
}

void ergtrace_probe_note(const char *text)
{
    connection_send_note("%s", text);
}
