/* Times each kernel and transfer by its event. If the program asks for none, the probe adds a
 * hidden one. */
#include "probe/backends/opencl/opencl.h"
#include "probe/device/handle_map.h"

#define CLOCK_TOLERANCE_NS (100 * NS_PER_US)

static struct handles shared_events; /* of the program's, on which the probe holds a reference */

static int64_t time_of(cl_event event, cl_profiling_info which)
{
    cl_ulong t_ns = 0;
    opencl_vendor.clGetEventProfilingInfo(event, which, sizeof t_ns, &t_ns, NULL);
    return t_ns <= TIME_MAX_NS ? (int64_t)t_ns : 0;
}

static enum command_state poll_event(struct command *command)
{
    cl_event event = command->events[0];
    cl_int status = CL_INVALID_EVENT;
    opencl_vendor.clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status,
                                 NULL);
    if (status != CL_COMPLETE)
        return status > CL_COMPLETE ? COMMAND_RUNNING : COMMAND_UNTIMED;
    int64_t seen_ns = clock_now_ns(), queued_ns = time_of(event, CL_PROFILING_COMMAND_QUEUED);
    int64_t start_ns = time_of(event, CL_PROFILING_COMMAND_START);
    int64_t end_ns = time_of(event, CL_PROFILING_COMMAND_END);
    if (!start_ns || end_ns < start_ns)
        return COMMAND_UNTIMED;

    /* The command was queued during the call. That is a far tighter bound, and is used if it agrees
     * with the other. */
    struct device_clock *clock = &command->device->clock;
    struct clock_bounds ran = {start_ns, command->submitted_ns - start_ns, seen_ns - end_ns};
    struct clock_bounds queued = {queued_ns, command->submitted_ns - queued_ns,
                                  command->accepted_ns - queued_ns};
    if (queued_ns && queued_ns <= start_ns && queued.min_ns <= ran.max_ns + CLOCK_TOLERANCE_NS)
        device_clock_bound(clock, queued);
    command_set_times(command, ran, end_ns - start_ns);
    return COMMAND_TIMED;
}

static void release_event(struct command *command)
{
    if (command->shares_event)
        handles_remove(&shared_events, command->events[0]);
    opencl_vendor.clReleaseEvent(command->events[0]);
}

static const struct command_driver driver = {poll_event, release_event};

static void before_work(struct call_frame *frame)
{
    const struct api_function *function = frame->function;
    if (function->queue == API_NO_PARAMETER || function->event == API_NO_PARAMETER)
        return;
    cl_command_queue handle = ARGUMENT(frame, function->queue, cl_command_queue);
    const struct opencl_queue *queue = opencl_queue_of(handle);
    struct command *command =
        queue && queue->device ? command_create(&driver, queue->device, queue->stream) : NULL;
    if (!(frame->command = command = command_issue(command, frame)))
        return;
    command->queue = handle;
    command->shares_event = ARGUMENT(frame, function->event, cl_event *);
    if (!command->shares_event)
        call_swap(frame, function->event, &command->events[0]);
}

static void after_work(struct call_frame *frame)
{
    struct command *command = frame->command;
    if (!command || frame->result != CL_SUCCESS) {
        free(command);
        return;
    }
    command->accepted_ns = clock_now_ns();
    if (command->shares_event) {
        command->events[0] = *ARGUMENT(frame, frame->function->event, cl_event *);
        opencl_vendor.clRetainEvent(command->events[0]);
        handles_put(&shared_events, command->events[0], command);
    }
    command_describe(command, frame);
    command_track(command);
}

const struct api_hook opencl_work_hook = {before_work, after_work};

static cl_int get_event_info(cl_event event, cl_event_info name, size_t size, void *value,
                             size_t *size_out)
{
    cl_int result = opencl_vendor.clGetEventInfo(event, name, size, value, size_out);
    if (result == CL_SUCCESS && name == CL_EVENT_REFERENCE_COUNT && value &&
        handles_get(&shared_events, event))
        --*(cl_uint *)value;
    return result;
}

/* An event keeps its queue and context alive, and they should end when the program says. */
static cl_int release_queue(cl_command_queue queue)
{
    commands_flush(&driver, queue, false);
    return opencl_vendor.clReleaseCommandQueue(queue);
}

void opencl_override_events(void)
{
    opencl_next.clGetEventInfo = get_event_info;
    opencl_next.clReleaseCommandQueue = release_queue;
}
