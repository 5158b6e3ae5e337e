#include "probe/backends/cuda/groups/event_timer.h"

#include "base/memory.h"
#include "probe/backends/cuda/devices.h"
#include "probe/backends/cuda/groups/driver.h"
#include "probe/device/event_clock.h"

#define MAX_CONTEXTS 256
#define LONG_IDLE_NS NS_PER_S

struct event_timer {
    struct device device;
    _Atomic(CUcontext) context; /* NULL once it has been destroyed */
    pthread_mutex_t lock;       /* of the clock and what follows */
    struct event_clock event_clock;
    int64_t last_seen_ns; /* on the host, of the end of a command */
    size_t spare_count;
    CUevent spares[1024];
};

static struct event_timer *_Atomic timers[MAX_CONTEXTS];
static pthread_mutex_t adding = PTHREAD_MUTEX_INITIALIZER;

/* What a thread had before it used a timer. */
struct thread_setting {
    bool pushed, relaxed;
    CUstreamCaptureMode mode;
};

/* In the default capture mode, a query would invalidate a graph that another thread is
 * capturing. */
static struct thread_setting enter_context(CUcontext context)
{
    struct thread_setting saved = {.mode = CU_STREAM_CAPTURE_MODE_RELAXED};
    CUcontext current = NULL;
    group_driver.current_context(&current);
    saved.pushed = current != context && group_driver.push_context(context) == CUDA_SUCCESS;
    saved.relaxed = group_driver.exchange_capture_mode(&saved.mode) == CUDA_SUCCESS;
    return saved;
}

static void leave_context(struct thread_setting saved)
{
    if (saved.relaxed)
        group_driver.exchange_capture_mode(&saved.mode);
    if (saved.pushed)
        group_driver.pop_context(&(CUcontext){NULL});
}

/* Returns the index of the context's timer, or else of the first slot that was never used. */
static size_t index_of(CUcontext context)
{
    size_t index = 0;
    while (index < MAX_CONTEXTS && timers[index] && timers[index]->context != context)
        index++;
    return index;
}

static struct event_timer *add_timer(CUcontext context)
{
    CUdevice device;
    struct thread_setting saved = enter_context(context);
    bool known = group_driver.current_device(&device) == CUDA_SUCCESS;
    leave_context(saved);
    size_t index = index_of(NULL);
    if (!known || index == MAX_CONTEXTS)
        return NULL;
    struct event_timer *timer = timers[index] ? timers[index] : calloc(1, sizeof *timer);
    if (!timer)
        return NULL;
    timer->device.ordinal = (uint32_t)device;
    timer->context = context;
    devices_saw_context(timer->device.ordinal);
    /* Registered this late, it runs before the CUDA runtime's own handler. */
    if (index == 0 && !timers[0])
        atexit(commands_finish);
    timers[index] = timer;
    return timer;
}

struct event_timer *event_timer_of(CUcontext context)
{
    pthread_mutex_lock(&adding);
    size_t index = index_of(context);
    struct event_timer *timer =
        index < MAX_CONTEXTS && timers[index] ? timers[index] : add_timer(context);
    pthread_mutex_unlock(&adding);
    return timer;
}

CUcontext event_timer_context(const struct event_timer *timer)
{
    return timer->context;
}

uint32_t event_timer_device(const struct event_timer *timer)
{
    return timer->device.ordinal;
}

static CUevent acquire_event(struct event_timer *timer)
{
    pthread_mutex_lock(&timer->lock);
    CUevent event = timer->spare_count ? timer->spares[--timer->spare_count] : NULL;
    pthread_mutex_unlock(&timer->lock);
    return event || group_driver.create_event(&event, CU_EVENT_DEFAULT) == CUDA_SUCCESS ? event
                                                                                        : NULL;
}

static void return_event(struct event_timer *timer, CUevent event)
{
    pthread_mutex_lock(&timer->lock);
    bool kept = !event || timer->spare_count < COUNT_OF(timer->spares);
    if (event && kept)
        timer->spares[timer->spare_count++] = event;
    pthread_mutex_unlock(&timer->lock);
    if (!kept)
        group_driver.destroy_event(event);
}

/* An event that was recorded during a capture would become part of the program's graph. */
static CUevent record_event(struct event_timer *timer, CUstream stream)
{
    struct thread_setting saved = enter_context(timer->context);
    CUevent event = stream_is_capturing(stream) ? NULL : acquire_event(timer);
    if (event && group_driver.record_event(event, stream) != CUDA_SUCCESS) {
        return_event(timer, event);
        event = NULL;
    }
    leave_context(saved);
    return event;
}

static bool elapsed(void *from, void *to, float *duration_ms)
{
    return group_driver.elapsed_time(duration_ms, from, to) == CUDA_SUCCESS;
}

static enum command_state read_times(struct event_timer *timer, struct command *command)
{
    int64_t seen_ns = clock_now_ns(), start_ns, duration_ns;
    if (!event_clock_read(&timer->event_clock, elapsed, command, &start_ns, &duration_ns))
        return COMMAND_UNTIMED;
    /* The clocks drift apart while nothing bounds them. But an idle device starts at once, so this
     * submission is better than the old offset. */
    if (command->submitted_ns - timer->last_seen_ns > LONG_IDLE_NS)
        timer->device.clock.known = false;
    timer->last_seen_ns = seen_ns;
    command_set_device_span(command, start_ns, duration_ns, seen_ns);
    return COMMAND_TIMED;
}

static enum command_state poll_events(struct command *command)
{
    struct event_timer *timer = command->queue;
    if (!command->events[0] || !command->events[1])
        return COMMAND_UNTIMED;
    struct thread_setting saved = enter_context(timer->context);
    int64_t asked_ns = clock_now_ns();
    CUresult status = group_driver.query_event(command->events[1]);
    enum command_state state = status == CUDA_ERROR_NOT_READY ? COMMAND_RUNNING : COMMAND_UNTIMED;
    if (state == COMMAND_RUNNING)
        command->running_ns = asked_ns;
    if (status == CUDA_SUCCESS) {
        pthread_mutex_lock(&timer->lock);
        state = read_times(timer, command);
        pthread_mutex_unlock(&timer->lock);
    }
    leave_context(saved);
    return state;
}

static void release_events(struct command *command)
{
    for (size_t i = 0; i < COUNT_OF(command->events); i++)
        return_event(command->queue, command->events[i]);
}

static const struct command_driver driver = {poll_events, release_events};

struct command *event_timer_start(struct event_timer *timer, CUstream stream, uint32_t number,
                                  struct thread_state *thread)
{
    struct command *command = command_create(&driver, &timer->device, number);
    if (!command)
        return NULL;
    command->queue = timer;
    command->message.activity.correlation = commands_mark_launch(thread);
    command->submitted_ns = clock_now_ns();
    command->events[0] = record_event(timer, stream);
    return command;
}

void event_timer_stop(struct command *command, CUstream stream)
{
    return_event(command->queue, command->events[1]);
    command->events[1] = command->events[0] ? record_event(command->queue, stream) : NULL;
}

bool event_timer_is_selected(const struct event_timer *timer, struct context_selection selection)
{
    CUcontext context = timer->context;
    return context && (!selection.context || selection.context == context) &&
           (selection.device == ANY_DEVICE || (uint32_t)selection.device == timer->device.ordinal);
}

static void destroy_events(struct event_timer *timer)
{
    pthread_mutex_lock(&timer->lock);
    while (timer->spare_count)
        group_driver.destroy_event(timer->spares[--timer->spare_count]);
    if (timer->event_clock.reference)
        group_driver.destroy_event(timer->event_clock.reference);
    timer->event_clock.reference = NULL;
    timer->device.clock = (struct device_clock){0};
    pthread_mutex_unlock(&timer->lock);
}

void event_timers_release(struct context_selection selection)
{
    for (size_t i = 0; i < MAX_CONTEXTS && timers[i]; i++) {
        struct event_timer *timer = timers[i];
        if (!event_timer_is_selected(timer, selection))
            continue;
        commands_flush(&driver, timer, true);
        destroy_events(timer);
        if (selection.context)
            timer->context = NULL;
    }
}
