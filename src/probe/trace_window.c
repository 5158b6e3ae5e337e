#include "probe/trace_window.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/os/local_socket.h"
#include "probe/support/environment.h"
#include "trace/ipc/messages.h"

static struct probe_control unconnected;

struct trace_window trace_window = {&unconnected};

__attribute__((constructor(102))) static void read_trace_window(void)
{
    unconnected.stretch.from_ns = environment_integer(ENV_TRACE_FROM, 0);
    unconnected.stretch.until_ns = environment_integer(ENV_TRACE_UNTIL, TIME_MAX_NS);
}

static bool is_listening(const char *recorder, const char *suffix)
{
    char name[96];
    snprintf(name, sizeof name, "%s%s", recorder, suffix);
    return local_socket_is_trusted(name, 0);
}

void trace_window_prepare(struct probe_control *control, const char *recorder)
{
    struct span stretch = {unconnected.stretch.from_ns, unconnected.stretch.until_ns};
    if (is_listening(recorder, TRACING_OFF_SUFFIX))
        stretch = (struct span){0, 0};
    else if (is_listening(recorder, TRACING_ON_SUFFIX))
        stretch = (struct span){0, TIME_MAX_NS};
    control->stretch.from_ns = stretch.from_ns;
    control->stretch.until_ns = stretch.until_ns;
}

void trace_window_reset(void)
{
    trace_window.control = &unconnected;
    trace_window.ready_ns = 0;
    trace_window.is_held_open = false;
}

void trace_window_set_failure(const char *reason)
{
    snprintf(trace_window.control->failure, sizeof unconnected.failure, "%s", reason);
}

bool control_request_poll(struct control_request *request)
{
    const struct probe_control *control = trace_window.control;
    uint32_t serial = control->request;
    if (serial == request->serial)
        return false;
    *request = (struct control_request){serial, clock_now_ns(), control->flush_wait_ns, true};
    return true;
}

bool control_request_complete(struct control_request *request, bool flushed)
{
    if (!request->pending ||
        (!flushed && clock_now_ns() - request->seen_ns < request->flush_wait_ns))
        return false;
    request->pending = false;
    return true;
}

/* For the library of --dither. */
EXPORTED bool ergtrace_probe_is_tracing(int64_t t_ns);

bool ergtrace_probe_is_tracing(int64_t t_ns)
{
    return trace_window_contains(t_ns);
}
