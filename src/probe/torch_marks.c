#include "probe/torch_marks.h"

#include "base/hash.h"
#include "base/text.h"
#include "probe/regions.h"
#include "probe/stack/callpath.h"
#include "probe/support/environment.h"
#include "probe/trace_window.h"

#define SEQUENCE_PREFIX ", seq = "

struct torch_state {
    uint64_t module_depth;
    uint64_t awaited_node; /* the hash of its name, or 0 */
};

THREAD_PART(struct torch_state, torch_of, NULL);

/* Not strtoull(), which may change errno. */
static uint64_t parse_number(const char *text)
{
    uint64_t number = 0;
    for (; *text >= '0' && *text <= '9'; text++)
        number = number * 10 + (uint64_t)(*text - '0');
    return number;
}

/* The engine's range only names a backward node. The node's own range, inside it, has the number,
 * and would otherwise look like a forward operator. */
void torch_mark_operator(struct thread_state *thread, const char *name, size_t length)
{
    struct torch_state *state = torch_of(thread);
    const size_t prefix = strlen(BACKWARD_NODE_PREFIX);
    if (length > prefix && text_starts_with(name, BACKWARD_NODE_PREFIX)) {
        state->awaited_node = hash_bytes(name + prefix, length - prefix);
        return;
    }
    if (!text_starts_with(name + length, SEQUENCE_PREFIX))
        return;
    uint64_t sequence = parse_number(name + length + strlen(SEQUENCE_PREFIX));
    if (state->awaited_node && state->awaited_node == hash_bytes(name, length)) {
        state->awaited_node = 0;
        thread_ring_mark_hashed(&thread->ring, (struct mark_type){MARK_BACKWARD}, 0,
                                (struct mark){quick_clock_ns(&thread->clock), sequence});
    } else {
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
