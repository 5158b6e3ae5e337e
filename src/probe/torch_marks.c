#include "probe/torch_marks.h"

#include "base/text.h"
#include "probe/regions.h"
#include "probe/stack/callpath.h"
#include "probe/support/environment.h"
#include "probe/trace_window.h"

#define SEQUENCE_PREFIX ", seq = "

struct torch_state {
    uint64_t module_depth;
    uint64_t repeated_sequence; /* plus 1, or 0 for none */
};

THREAD_PART(struct torch_state, torch_of, NULL);

/* Not strtoull(), which may change errno. */
static uint64_t parse_sequence(const char *suffix)
{
    if (!text_starts_with(suffix, SEQUENCE_PREFIX))
        return NO_SEQUENCE;
    uint64_t sequence = 0;
    for (const char *at = suffix + strlen(SEQUENCE_PREFIX); *at >= '0' && *at <= '9'; at++)
        sequence = sequence * 10 + (uint64_t)(*at - '0');
    return sequence;
}

void torch_mark_operator(struct thread_state *thread, const char *name, const char *suffix)
{
    struct torch_state *state = torch_of(thread);
    uint64_t sequence = parse_sequence(suffix);
    if (text_starts_with(name, "autograd::engine::evaluate_function: ")) {
        state->repeated_sequence = sequence + 1;
        thread_ring_mark_hashed(&thread->ring, (struct mark_type){MARK_BACKWARD}, 0,
                                (struct mark){quick_clock_ns(&thread->clock), sequence});
    } else if (sequence != NO_SEQUENCE && sequence + 1 == state->repeated_sequence) {
        state->repeated_sequence = 0; /* the node's own range, inside that of the engine */
    } else if (sequence != NO_SEQUENCE) {
        callpath_mark(thread, (struct mark_type){MARK_FORWARD}, sequence);
    }
}

/* A mark gives the depth, so a lost one cannot unbalance those after it. */
static void mark_module(struct thread_state *thread, const char *name)
{
    struct mark mark = {quick_clock_ns(&thread->clock), torch_of(thread)->module_depth};
    if (trace_window_contains(mark.t_ns))
        thread_ring_mark(&thread->ring, (struct mark_type){MARK_MODULE}, name,
                         region_name_length(name), mark);
}

EXPORTED void ergtrace_probe_module_begin(const char *name);
EXPORTED void ergtrace_probe_module_end(void);

void ergtrace_probe_module_begin(const char *name)
{
    struct thread_state *thread = thread_for_regions();
    if (!thread)
        return;
    mark_module(thread, name);
    torch_of(thread)->module_depth++;
}

void ergtrace_probe_module_end(void)
{
    struct thread_state *thread = thread_for_regions();
    if (!thread || !torch_of(thread)->module_depth)
        return;
    torch_of(thread)->module_depth--;
    mark_module(thread, NULL);
}
