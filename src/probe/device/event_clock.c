#include "probe/device/event_clock.h"

#define REFERENCE_LIFE_NS NS_PER_S /* a float of milliseconds resolves 100 ns for this long */

static bool time_between(elapsed_function *elapsed, void *from, void *to, int64_t *duration_ns)
{
    float duration_ms = 0;
    bool known = from == to || elapsed(from, to, &duration_ms);
    *duration_ns = (int64_t)((double)duration_ms * (double)NS_PER_MS);
    return known;
}

bool event_clock_read(struct event_clock *clock, elapsed_function *elapsed, struct command *command,
                      int64_t *start_ns, int64_t *duration_ns)
{
    int64_t since_ns;
    void *start = command->events[0];
    if (!time_between(elapsed, clock->reference ? clock->reference : start, start, &since_ns) ||
        !time_between(elapsed, start, command->events[1], duration_ns))
        return false;
    *start_ns = clock->reference_ns + since_ns;
    if (!clock->reference || since_ns > REFERENCE_LIFE_NS) {
        command->events[0] = clock->reference;
        *clock = (struct event_clock){start, *start_ns};
    }
    return true;
}
