/* The program's threads only add commands to a list. A thread of the probe's, the collector, polls
 * their events and sends those that have ended. A vendor's completion callbacks would spare the
 * polling, but they stall some devices between kernels, and not all vendors have them.
 *
 * Locks are taken in this order: `polling`, the vendor's own, `adding`. */
#include "probe/device/timed_commands.h"

#include <linux/futex.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/os/thread.h"
#include "probe/connection.h"
#include "probe/device/late_start.h"
#include "probe/exit_hook.h"
#include "probe/regions.h"
#include "probe/stack/callpath.h"
#include "probe/trace_window.h"

#define FIRST_ORDINAL 1000 /* above the ordinals that runtimes give their own devices */
#define POLL_PERIOD_NS (20 * NS_PER_MS)
#define TIMEOUT_S 5
#define STREAM_SLOTS 256

struct list {
    struct command *first, **end;
};

enum {
    COLLECTING,
    ASKED_TO_STOP,
    STOPPED,
};

static struct {
    _Atomic pid_t owner; /* once the collector runs */
    bool callpaths;
    bool tracing;
    struct span stretch; /* the last one that was traced */
    _Atomic int64_t began_ns;
    int64_t followed_ns;
    struct late_start late_start;
    struct control_request request;
    atomic_uint devices, streams, correlations;
    struct watermark watermark;
    _Atomic int64_t finished_before_ns;
    atomic_int state; /* a futex */
    int64_t (*_Atomic before_poll)(bool is_last);

    pthread_mutex_t adding;
    struct list added;
    pthread_mutex_t polling;
    struct list waiting;
} all = {.adding = PTHREAD_MUTEX_INITIALIZER,
         .added.end = &all.added.first,
         .polling = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP,
         .waiting.end = &all.waiting.first};

static void send(struct command *command, enum command_state state)
{
    struct activity *activity = &command->message.activity;
    if (state != COMMAND_TIMED || activity->start_ns <= 0 ||
        activity->end_ns < activity->start_ns || activity->end_ns > TIME_MAX_NS) {
        activity->start_ns = command->submitted_ns;
        activity->end_ns = 0;
    }
    if (command->submitted_ns >= all.began_ns)
        late_start_add(&all.late_start, &command->message);
    connection_send_activity(command->name, &command->message);
    command->driver->release(command);
    free(command);
}

static void splice_added(void)
{
    pthread_mutex_lock(&all.adding);
    if (all.added.first) {
        *all.waiting.end = all.added.first;
        all.waiting.end = all.added.end;
        all.added = (struct list){NULL, &all.added.first};
    }
    pthread_mutex_unlock(&all.adding);
}

struct selection {
    const struct command_driver *driver; /* or NULL for all */
    const void *handle;
    bool abandon;
};

static bool is_selected(const struct command *command, const struct selection *selection)
{
    const void *handle = selection->handle;
    return !selection->driver ||
           (command->driver == selection->driver &&
            (!handle || command->queue == handle || command->events[0] == handle));
}

/* Sends the selected commands that have finished. Returns when the oldest remaining one was
 * submitted. */
static int64_t sweep(const struct selection *selection)
{
    /* A command queued behind unfinished work has seldom finished, so it waits for a later
     * sweep. */
    bool blocked[STREAM_SLOTS] = {0};
    int64_t oldest_ns = TIME_MAX_NS;
    splice_added();
    struct command **link = &all.waiting.first;
    for (struct command *command; (command = *link);) {
        bool *is_blocked = &blocked[command->message.config.stream % STREAM_SLOTS];
        bool due = is_selected(command, selection) && !*is_blocked;
        enum command_state state = due ? command->driver->poll(command) : COMMAND_RUNNING;
        if (due && (state != COMMAND_RUNNING || selection->abandon)) {
            *link = command->next;
            send(command, state);
            continue;
        }
        *is_blocked |= due;
        oldest_ns = MIN(oldest_ns, command->submitted_ns);
        link = &command->next;
    }
    all.waiting.end = link;
    return oldest_ns;
}

void commands_flush(const struct command_driver *driver, const void *handle, bool abandon)
{
    /* The lock has a timeout: the vendor may have called the program back from inside a poll, or
     * while holding a lock that a poll waits for. */
    struct timespec deadline = ns_to_timespec(clock_read_ns(CLOCK_REALTIME) + TIMEOUT_S * NS_PER_S);
    if (!commands_are_traced() || pthread_mutex_timedlock(&all.polling, &deadline) != 0)
        return;
    sweep(&(struct selection){driver, handle, abandon});
    pthread_mutex_unlock(&all.polling);
}

static void follow_stretch(int64_t now_ns)
{
    struct span stretch = trace_window_stretch();
    bool is_same = stretch.from_ns == all.stretch.from_ns;
    if (all.tracing && (!is_same || now_ns >= stretch.until_ns)) {
        int64_t until_ns = is_same ? stretch.until_ns : all.followed_ns;
        late_start_limit(&all.late_start, until_ns);
        connection_send_tracing(false, MAX(until_ns, all.began_ns + 1), "");
        all.tracing = false;
    }
    if (!all.tracing && span_contains(stretch, now_ns)) {
        all.tracing = true;
        all.stretch = stretch;
        all.began_ns = now_ns;
        if (all.devices)
            late_start_begin(&all.late_start);
        else
            connection_send_tracing(true, now_ns, "");
    }
    all.followed_ns = now_ns;
}

static void confirm_request(bool is_last)
{
    bool done =
        control_request_complete(&all.request, all.finished_before_ns >= all.request.seen_ns);
    if (is_last || (done && all.request.flush_wait_ns))
        late_start_announce(&all.late_start, TIME_MAX_NS);
    if (done)
        connection_confirm(&all.watermark, all.request.serial);
}

static void *collect(void *unused)
{
    call_ignore_thread();
    for (bool last = false; !last;) {
        struct timespec timeout = ns_to_timespec(POLL_PERIOD_NS);
        syscall(SYS_futex, &all.state, FUTEX_WAIT_PRIVATE, COLLECTING, &timeout);
        last = all.state != COLLECTING;
        control_request_poll(&all.request);
        int64_t began_ns = clock_now_ns();
        follow_stretch(began_ns);
        int64_t untracked_ns = all.before_poll ? all.before_poll(last) : TIME_MAX_NS;
        pthread_mutex_lock(&all.polling);
        int64_t oldest_ns = sweep(&(struct selection){.abandon = last});
        pthread_mutex_unlock(&all.polling);
        all.finished_before_ns = MIN(MIN(oldest_ns, untracked_ns), began_ns);
        confirm_request(last);
        connection_advance_watermark(&all.watermark,
                                     late_start_announce(&all.late_start, all.finished_before_ns));
    }
    connection_remove_watermark(&all.watermark);
    all.state = STOPPED;
    return unused;
}

void commands_finish(void)
{
    if (all.owner != getpid())
        return;
    int saved_errno = errno;
    atomic_compare_exchange_strong(&all.state, &(int){COLLECTING}, ASKED_TO_STOP);
    syscall(SYS_futex, &all.state, FUTEX_WAKE_PRIVATE, 1);
    int64_t until_ns = clock_now_ns() + TIMEOUT_S * NS_PER_S;
    while (all.state != STOPPED && clock_now_ns() < until_ns)
        clock_sleep_ns(200 * NS_PER_US);
    errno = saved_errno;
}

/* No vendor's runtime works in a forked child, and the collector is not there. */
static void leave_to_parent(void)
{
    all.state = STOPPED;
}

static void start(void)
{
    if (!connection_open())
        return;
    int64_t now_ns = clock_now_ns();
    all.callpaths = callpath_open_for_launches();
    connection_add_watermark(&all.watermark);
    all.finished_before_ns = now_ns;
    connection_advance_watermark(&all.watermark, now_ns);
    follow_stretch(now_ns);
    pthread_t thread;
    if (!thread_start(&thread, "ergtrace", collect, NULL)) {
        connection_send_tracing(
            false, now_ns + 1,
            "the probe could not start its thread; raise the limit with `ulimit -u`");
        connection_remove_watermark(&all.watermark);
        return;
    }
    pthread_detach(thread);
    all.owner = getpid();
    pthread_atfork(NULL, NULL, leave_to_parent);
    exit_hook_install();
}

bool commands_start(int64_t (*before_poll)(bool is_last))
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (before_poll)
        all.before_poll = before_poll;
    pthread_once(&once, start);
    return commands_are_traced();
}

bool commands_add_device(struct device *device, struct device_message *description)
{
    if (!commands_start(NULL))
        return false;
    /* Registered again for each device, so that it runs before the atexit() handlers of that
     * device's runtime. */
    atexit(commands_finish);
    description->ordinal = device->ordinal = FIRST_ORDINAL + all.devices++;
    struct context_message context = {clock_now_ns(), device->ordinal, true};
    connection_send(MESSAGE_DEVICE, description, sizeof *description, "");
    if (!device->is_host)
        connection_send(MESSAGE_CONTEXT, &context, sizeof context, "");
    return true;
}

bool commands_are_traced(void)
{
    return all.owner && all.state == COLLECTING;
}

int64_t commands_finished_before_ns(void)
{
    return all.finished_before_ns;
}

uint32_t commands_new_stream(void)
{
    return ++all.streams;
}

uint32_t commands_stream_of(struct handles *streams, const void *handle)
{
    uint32_t *number = handles_get(streams, handle);
    if (!number && (number = malloc(sizeof *number))) {
        *number = commands_new_stream();
        handles_put(streams, handle, number);
    }
    return number ? *number : 0;
}

struct command *command_create(const struct command_driver *driver, struct device *device,
                               uint32_t stream)
{
    struct command *command = commands_are_traced() ? malloc(sizeof *command) : NULL;
    if (command)
        *command =
            (struct command){driver, device, .name = "",
                             .message.config = {.device = device->ordinal, .stream = stream}};
    return command;
}

uint64_t commands_mark_launch(struct thread_state *thread)
{
    uint64_t correlation = OWN_CORRELATIONS | ++all.correlations;
    if (all.callpaths || api_level != API_NONE || regions_are_in_use())
        callpath_mark_launch(thread, SPACE_TRACED_DEVICE, correlation);
    return correlation;
}

struct command *command_issue(struct command *command, struct call_frame *frame)
{
    if (!command || !span_contains(trace_window_stretch(), clock_now_ns())) {
        free(command);
        return NULL;
    }
    if (!frame->call.correlation)
        frame->call.correlation = commands_mark_launch(frame->thread);
    command->message.activity.correlation = frame->call.correlation;
    command->submitted_ns = clock_now_ns();
    return command;
}

void command_describe(struct command *command, struct call_frame *frame)
{
    static const enum activity_kind kinds[] = {[WORK_KERNEL] = ACTIVITY_KERNEL,
                                               [WORK_COPY] = ACTIVITY_COPY,
                                               [WORK_MEMSET] = ACTIVITY_MEMSET};
    struct launch_config *config = &command->message.config;
    config->kind = command->device->is_host ? ACTIVITY_HOST_KERNEL : kinds[frame->function->work];
    command->message.activity.bytes = frame->call.bytes;
    if (frame->work) {
        command->name = frame->work;
        return;
    }
    frame->kernel = frame->api->kernel_name(frame);
    command->name = frame->kernel ? frame->kernel : "";
    memcpy(config->grid, frame->grid, sizeof config->grid);
    memcpy(config->block, frame->block, sizeof config->block);
}

void command_set_times(struct command *command, struct clock_bounds start, int64_t duration_ns)
{
    struct activity *activity = &command->message.activity;
    device_clock_bound(&command->device->clock, start);
    activity->start_ns = device_clock_to_host(&command->device->clock, start.device_ns);
    activity->end_ns = activity->start_ns + duration_ns;
}

void command_set_device_span(struct command *command, int64_t start_ns, int64_t duration_ns,
                             int64_t seen_ns)
{
    /* While the host is far ahead, submission says little about the start. */
    int64_t earliest_ns = MAX(command->submitted_ns, command->running_ns - duration_ns);
    command_set_times(
        command,
        (struct clock_bounds){start_ns, earliest_ns - start_ns, seen_ns - start_ns - duration_ns},
        duration_ns);
}

void command_track(struct command *command)
{
    command->next = NULL;
    pthread_mutex_lock(&all.adding);
    *all.added.end = command;
    all.added.end = &command->next;
    pthread_mutex_unlock(&all.adding);
}

void format_pci(struct device_message *description, unsigned domain, unsigned bus, unsigned device)
{
    snprintf(description->pci, sizeof description->pci, "%04x:%02x:%02x.0", domain, bus, device);
}
