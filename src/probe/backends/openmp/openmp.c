/* OpenMP's tool interface, OMPT (OpenMP 5.0, chapter 4). Parallel and target constructs become
 * regions. Under --api they are calls too, as are a thread's waits and the transfers to devices. */
#include <omp-tools.h>

#include "base/hash.h"
#include "base/os/debug_log.h"
#include "probe/api/call.h"
#include "probe/backend.h"
#include "probe/regions.h"
#include "probe/stack/callpath.h"
#include "probe/stack/stack_format.h"
#include "probe/support/environment.h"

#define NOT_A_REGION 1 /* the lowest bit of a construct's starting time */

THREAD_PART(uint64_t, open_target_of, NULL); /* what enter() returned for it */

static const struct api_description description = {"openmp"};
static const struct api api = {&description};
static bool callpaths;
static uintptr_t salt; /* the same address means other code in another process */

static void send_call(const char *name, uint8_t flags, int64_t start_ns, uint64_t bytes)
{
    struct thread_state *thread = api_level != API_NONE && name ? thread_state_get() : NULL;
    if (!thread)
        return;
    struct api_function function = {hash_bytes(name, strlen(name)), .flags = flags};
    int64_t end_ns = quick_clock_ns(&thread->clock);
    call_send(&(struct call_frame){
        &api, &function, NULL, thread, .function_name = name,
        .call = {start_ns ? MIN(start_ns, end_ns) : end_ns, end_ns, .bytes = bytes}});
}

/* The report turns the address into a function and a line. */
static bool send_location(struct thread_state *thread, uint64_t hash, const char *construct,
                          const void *address)
{
    int saved_errno = errno;
    struct {
        struct stack stack;
        struct stack_text formatted;
        char name[MAX_REGION_NAME];
    } *room = calloc(1, sizeof *room);
    bool sent = false;
    if (room) {
        room->stack.native[0] = (void *)address;
        room->stack.native_count = address != NULL;
        stack_format(&room->formatted, &room->stack);
        struct line name = {room->name, room->name, room->name + sizeof room->name};
        line_put(&name, construct);
        line_put(&name, "\n");
        line_put_bytes(&name, room->formatted.text, room->formatted.length);
        sent = thread_ring_send_name(&thread->ring, hash, name.begin, line_length(&name));
    }
    free(room);
    errno = saved_errno;
    return sent;
}

/* Returns what leave() needs. */
static uint64_t enter(const char *construct, enum region_kind kind, const void *address)
{
    struct thread_state *thread = thread_state_get();
    if (!thread)
        return NOT_A_REGION;
    uint64_t start_ns = (uint64_t)quick_clock_ns(&thread->clock) & ~(uint64_t)NOT_A_REGION;
    call_nesting(thread)->constructs++;
    /* The enclosing loop, such as a Kokkos kernel, is already a region with a better name. */
    if (*regions_loop_depth(thread))
        return start_ns | NOT_A_REGION;
    uintptr_t key[] = {(uintptr_t)construct, (uintptr_t)address, salt};
    uint64_t hash = hash_bytes(key, sizeof key);
    bool named = thread_ring_has_name(&thread->ring, hash) ||
                 send_location(thread, hash, construct, address);
    enum execution_space space = kind == REGION_OPENMP_PARALLEL ? SPACE_HOST : SPACE_TRACED_DEVICE;
    if (region_push_hashed(STACK_OPENMP, kind, space, named ? hash : 0) && callpaths &&
        space == SPACE_HOST)
        callpath_mark_launch(thread, space, 0);
    return start_ns;
}

static void leave(const char *construct, uint64_t entered)
{
    struct thread_state *thread = thread_state_peek();
    if (thread && call_nesting(thread)->constructs)
        call_nesting(thread)->constructs--;
    if (!(entered & NOT_A_REGION))
        region_pop(STACK_OPENMP);
    send_call(construct, 0, (int64_t)(entered & ~(uint64_t)NOT_A_REGION), 0);
}

static const char *parallel_name(int flags)
{
    return flags & ompt_parallel_league ? "omp teams" : "omp parallel";
}

static void on_parallel_begin(ompt_data_t *task, const ompt_frame_t *task_frame,
                              ompt_data_t *parallel, unsigned threads, int flags,
                              const void *address)
{
    (void)task, (void)task_frame, (void)threads;
    parallel->value = enter(parallel_name(flags), REGION_OPENMP_PARALLEL, address);
}

static void on_parallel_end(ompt_data_t *parallel, ompt_data_t *task, int flags,
                            const void *address)
{
    (void)task, (void)address;
    leave(parallel_name(flags), parallel->value);
}

static void on_target(ompt_target_t kind, ompt_scope_endpoint_t endpoint, int device,
                      ompt_data_t *task, ompt_id_t id, const void *address)
{
    (void)device, (void)task, (void)id;
    /* The kinds with nowait are numbered 8 higher. */
    static const char *const names[8] = {[ompt_target] = "omp target",
                                         [ompt_target_enter_data] = "omp target enter data",
                                         [ompt_target_exit_data] = "omp target exit data",
                                         [ompt_target_update] = "omp target update"};
    const char *name = names[kind % COUNT_OF(names)];
    struct thread_state *thread = name ? thread_state_get() : NULL;
    if (thread && endpoint & ompt_scope_begin)
        *open_target_of(thread) = enter(name, REGION_OPENMP_TARGET, address);
    if (thread && endpoint & ompt_scope_end)
        leave(name, *open_target_of(thread));
}

/* This callback reports only the start. The device's own back end records the duration. */
static void on_data(ompt_id_t target, ompt_id_t id, ompt_target_data_op_t kind, void *from,
                    int from_device, void *to, int to_device, size_t bytes, const void *address)
{
    (void)target, (void)id, (void)from, (void)from_device, (void)to, (void)to_device, (void)address;
    /* The asynchronous kinds are numbered 16 higher. */
    static const char *const names[16] = {
        [ompt_target_data_alloc] = "omp target alloc",
        [ompt_target_data_transfer_to_device] = "omp target copy to device",
        [ompt_target_data_transfer_from_device] = "omp target copy from device",
        [ompt_target_data_delete] = "omp target delete"};
    size_t index = kind % COUNT_OF(names);
    send_call(names[index], 0, 0, index == ompt_target_data_delete ? 0 : bytes);
}

static void on_wait(ompt_sync_region_t kind, ompt_scope_endpoint_t endpoint, ompt_data_t *parallel,
                    ompt_data_t *task, const void *address)
{
    (void)address;
    const char *name = kind == ompt_sync_region_taskwait    ? "omp taskwait"
                       : kind == ompt_sync_region_taskgroup ? "omp taskgroup"
                                                            : "omp barrier";
    struct thread_state *thread = task ? thread_state_get() : NULL;
    if (thread && endpoint == ompt_scope_begin)
        task->value = (uint64_t)quick_clock_ns(&thread->clock);
    /* The barrier that ends a parallel region has no `parallel`, and lasts until the next region
     * begins, so it is skipped. */
    else if (thread && parallel)
        send_call(name, CALL_WAITS, (int64_t)task->value, 0);
}

static int initialize(ompt_function_lookup_t look_up, int host_device, ompt_data_t *tool)
{
    (void)host_device, (void)tool;
    ompt_set_callback_t set = (ompt_set_callback_t)look_up("ompt_set_callback");
    DEBUG_LOG("openmp", "%s",
              set ? "attached" : "not attached: the runtime lacks ompt_set_callback");
    if (!set)
        return 0;
    int saved_errno = errno;
    salt = (uintptr_t)clock_now_ns();
    stack_format_open();
    callpaths = callpath_open_for_launches();
    set(ompt_callback_parallel_begin, (ompt_callback_t)on_parallel_begin);
    set(ompt_callback_parallel_end, (ompt_callback_t)on_parallel_end);
    set(ompt_callback_target, (ompt_callback_t)on_target);
    if (api_level != API_NONE) {
        set(ompt_callback_target_data_op, (ompt_callback_t)on_data);
        set(ompt_callback_sync_region_wait, (ompt_callback_t)on_wait);
    }
    errno = saved_errno;
    return 1;
}

static void finalize(ompt_data_t *tool)
{
    (void)tool;
}

EXPORTED ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime);

ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime)
{
    (void)version;
    bool wanted = environment_integer(ENV_OPENMP, 0);
    DEBUG_LOG("openmp", "%s %s", wanted ? "accepted" : "without --openmp or --api, declined",
              runtime);
    static ompt_start_tool_result_t tool = {initialize, finalize};
    return wanted ? &tool : NULL;
}

PROBE_BACKEND("openmp");
