/* A sweep over starts and ends integrates 1 / (number of running launches). A launch's share is the
 * integral at its end less the integral at its start.
 *
 * Processes are time-sliced on a device, and a preempted launch's timestamps span the other
 * processes' slices. So a launch that lies wholly within other processes' launches ran alone. */
#include "energy/window/overlap.h"

struct running {
    struct launch *launch;
    uint32_t process;
    bool works, only_others_ran;
    double share_at_start, own_at_start;
    size_t edges_at_start, enclosed_at_start;
};

struct sweep {
    struct window *window;
    VEC(struct running) heap; /* the earliest end on top */
    size_t working;
    int64_t now_ns;
    double share_s, own_s;
    size_t edges, enclosed; /* counts so far: starts and ends; launches within other processes' */
};

static bool ends_before(const struct running *a, const struct running *b)
{
    return a->launch->end_ns < b->launch->end_ns;
}

static void heap_push(struct sweep *sweep, struct running added)
{
    VEC_PUSH(&sweep->heap, added);
    struct running *heap = sweep->heap.items;
    size_t at = sweep->heap.count - 1;
    for (; at > 0 && ends_before(&added, &heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = added;
}

static void heap_pop(struct sweep *sweep)
{
    struct running *heap = sweep->heap.items, moved = heap[--sweep->heap.count];
    size_t at = 0, count = sweep->heap.count;
    for (size_t child = 1; child < count; at = child, child = 2 * child + 1) {
        child += child + 1 < count && ends_before(&heap[child + 1], &heap[child]);
        if (!ends_before(&heap[child], &moved))
            break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
}

static void add_gap(struct window *window, int64_t start_ns, int64_t end_ns)
{
    const struct estimator_config *config = window->config;
    for (size_t next = window_state_index(window, start_ns) + 1; start_ns < end_ns; next++) {
        int64_t cut_ns =
            next < config->state_count ? MIN(config->states[next].t_ns, end_ns) : end_ns;
        VEC_PUSH(&window->gaps, (struct gap){start_ns, cut_ns});
        start_ns = cut_ns;
    }
}

static void advance(struct sweep *sweep, int64_t until_ns)
{
    struct window *window = sweep->window;
    until_ns = MIN(until_ns, window->last_ns);
    if (until_ns <= sweep->now_ns)
        return;
    int64_t accounted_ns = MIN(until_ns, window->end_ns) - MAX(sweep->now_ns, window->begin_ns);
    if (!sweep->heap.count)
        add_gap(window, sweep->now_ns, until_ns);
    else if (accounted_ns > 0)
        sweep->own_s += ns_to_s(accounted_ns) / (double)sweep->heap.count;
    sweep->share_s += ns_to_s(until_ns - sweep->now_ns) / (double)MAX(sweep->working, 1);
    sweep->now_ns = until_ns;
}

static void end_launches_until(struct sweep *sweep, int64_t until_ns)
{
    while (sweep->heap.count && sweep->heap.items[0].launch->end_ns <= until_ns) {
        struct running ended = sweep->heap.items[0];
        struct launch *launch = ended.launch;
        advance(sweep, launch->end_ns);
        heap_pop(sweep);
        sweep->working -= ended.works;
        double visible_s = window_time_s(sweep->window, launch->end_ns) -
                           window_time_s(sweep->window, launch->start_ns);
        launch->own_s = (float)(sweep->own_s - ended.own_at_start);
        bool enclosed = ended.only_others_ran && ended.edges_at_start == sweep->edges;
        launch->preempted = sweep->enclosed > ended.enclosed_at_start;
        sweep->enclosed += enclosed;
        sweep->edges++;
        launch->device_share = ended.works && visible_s > 0 && !enclosed
                                   ? (float)((sweep->share_s - ended.share_at_start) / visible_s)
                                   : 1;
    }
}

static bool only_others_run(const struct sweep *sweep, uint32_t process)
{
    VEC_EACH (running, &sweep->heap)
        if (running->process == process)
            return false;
    return sweep->heap.count;
}

void overlap_resolve(struct window *window, const struct classes *classes)
{
    struct sweep sweep = {.window = window, .now_ns = window->first_ns};
    for (size_t i = 0; i < window->launch_count; i++) {
        struct launch *launch = &window->launches[i];
        end_launches_until(&sweep, launch->start_ns);
        advance(&sweep, launch->start_ns);
        const struct shape *shape = classes_shape(classes, launch);
        bool works = shape->role == ROLE_WORK;
        sweep.working += works;
        sweep.edges++;
        heap_push(&sweep, (struct running){launch, shape->process, works,
                                           only_others_run(&sweep, shape->process), sweep.share_s,
                                           sweep.own_s, sweep.edges, sweep.enclosed});
    }
    end_launches_until(&sweep, INT64_MAX);
    advance(&sweep, window->last_ns);
    VEC_FREE(&sweep.heap);
}
