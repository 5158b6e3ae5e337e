#include "probe/trace_window.h"

#include "base/clock.h"
#include "probe/support/environment.h"
#include "trace/ipc/messages.h"

struct trace_window trace_window;

__attribute__((constructor(102))) static void read_trace_window(void)
{
    trace_window.from_ns = environment_integer(ENV_TRACE_FROM, 0);
    trace_window.until_ns = environment_integer(ENV_TRACE_UNTIL, TIME_MAX_NS);
}
