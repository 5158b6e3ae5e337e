/* A sweep over starts and ends integrates each running launch's part of the device. A launch's
 * share is the integral at its end less the integral at its start. The launches of one process
 * divide that process's part evenly.
 *
 * Processes are time-sliced on a device, and a preempted launch's timestamps span the other
 * processes' slices. But a process has the device whenever one of its launches starts or ends. So
 * the time between two such edges of one process is its own, less the slices that fit in between.
 * Any other time is divided evenly among the processes. */
#include "energy/window/overlap.h"

/* A time slice and the switch after it, as measured on an H200. */
#define TURN_NS (2300 * NS_PER_US)
/* A process that keeps the device for longer, while another has work, is not time-sliced as
 * assumed: under MPS both run at once. */
#define MAX_HOLD_NS (2 * TURN_NS)

struct integrals {
    double share_s, own_s;
    size_t waits; /* stretches in which another process ran */
};

struct running {
    struct launch *launch;
    uint32_t process;
    bool works, only_others_ran;
    struct integrals at_start;
    size_t edges_at_start;
};

/* A process with running launches. */
struct active {
    uint32_t process;
    size_t running, working;
    struct integrals each; /* of one of its launches */
};

struct sweep {
    struct window *window;
    VEC(struct running) heap; /* the earliest end on top */
    VEC(struct active) actives;
    int64_t now_ns;
    size_t edges;          /* starts and ends so far */
    uint32_t edge_process; /* of the last one */
    int64_t edge_ns;
    int64_t held_ns; /* for how long that process has kept others waiting */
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

static struct active *find_active(const struct sweep *sweep, uint32_t process)
{
    VEC_EACH (active, &sweep->actives)
        if (active->process == process)
            return active;
    return NULL;
}

/* The part of the time since the last edge in which `process` had the device, given that the next
 * edge is its own. Negative if the edges do not show that. */
static double part_held(struct sweep *sweep, uint32_t process, int64_t edge_ns, size_t others)
{
    int64_t between_ns = edge_ns - sweep->edge_ns, round_ns = (int64_t)others * TURN_NS;
    bool is_same = others && sweep->edges && process == sweep->edge_process;
    sweep->held_ns = is_same && between_ns < TURN_NS ? sweep->held_ns + between_ns : 0;
    if (!is_same || sweep->held_ns > MAX_HOLD_NS)
        return -1;
    if (between_ns < TURN_NS)
        return 1;
    bool is_one_round = between_ns >= round_ns && between_ns < round_ns + 2 * TURN_NS;
    return is_one_round && others < sweep->actives.count ? 1 - (double)round_ns / (double)between_ns
                                                         : -1;
}

/* Moves on to the next edge, which is one of `process`. */
static void advance(struct sweep *sweep, int64_t edge_ns, uint32_t process)
{
    struct window *window = sweep->window;
    const struct active *holder = find_active(sweep, process);
    size_t others = sweep->actives.count - (holder != NULL);
    double held = part_held(sweep, process, edge_ns, others);
    sweep->edges++;
    sweep->edge_process = process;
    sweep->edge_ns = edge_ns;

    int64_t until_ns = MIN(edge_ns, window->last_ns);
    if (until_ns <= sweep->now_ns)
        return;
    int64_t accounted_ns = MIN(until_ns, window->end_ns) - MAX(sweep->now_ns, window->begin_ns);
    if (!sweep->heap.count)
        add_gap(window, sweep->now_ns, until_ns);
    VEC_EACH (active, &sweep->actives) {
        double even = 1 / (double)sweep->actives.count;
        double part = held < 0 ? even : active == holder ? held : (1 - held) / (double)others;
        active->each.share_s +=
            part * ns_to_s(until_ns - sweep->now_ns) / (double)MAX(active->working, 1);
        /* Between the holder's launches nothing runs, but the time still needs an owner. */
        active->each.own_s +=
            (holder ? part : even) * ns_to_s(MAX(accounted_ns, 0)) / (double)active->running;
        active->each.waits += part < 1;
    }
    sweep->now_ns = until_ns;
}

static void end_launches_until(struct sweep *sweep, int64_t until_ns)
{
    while (sweep->heap.count && sweep->heap.items[0].launch->end_ns <= until_ns) {
        struct running ended = sweep->heap.items[0];
        struct launch *launch = ended.launch;
        bool ran_alone = ended.only_others_ran && ended.edges_at_start == sweep->edges &&
                         launch->end_ns - launch->start_ns < TURN_NS;
        advance(sweep, launch->end_ns, ended.process);
        heap_pop(sweep);
        struct active *active = find_active(sweep, ended.process);
        double visible_s = window_time_s(sweep->window, launch->end_ns) -
                           window_time_s(sweep->window, launch->start_ns);
        launch->own_s = (float)(active->each.own_s - ended.at_start.own_s);
        launch->preempted = !ran_alone && active->each.waits > ended.at_start.waits;
        launch->device_share =
            ended.works && visible_s > 0 && !ran_alone
                ? (float)((active->each.share_s - ended.at_start.share_s) / visible_s)
                : 1;
        active->working -= ended.works;
        if (!--active->running)
            *active = sweep->actives.items[--sweep->actives.count];
    }
}

static void start_launch(struct sweep *sweep, struct launch *launch, const struct shape *shape)
{
    advance(sweep, launch->start_ns, shape->process);
    struct active *active = find_active(sweep, shape->process);
    bool works = shape->role == ROLE_WORK, only_others_run = !active && sweep->heap.count;
    if (!active) {
        VEC_PUSH(&sweep->actives, (struct active){shape->process});
        active = VEC_LAST(&sweep->actives);
    }
    active->running++;
    active->working += works;
    heap_push(sweep, (struct running){launch, shape->process, works, only_others_run, active->each,
                                      sweep->edges});
}

void overlap_resolve(struct window *window, const struct classes *classes)
{
    struct sweep sweep = {.window = window, .now_ns = window->first_ns};
    for (size_t i = 0; i < window->launch_count; i++) {
        struct launch *launch = &window->launches[i];
        end_launches_until(&sweep, launch->start_ns);
        start_launch(&sweep, launch, classes_shape(classes, launch));
    }
    end_launches_until(&sweep, INT64_MAX);
    advance(&sweep, window->last_ns, 0);
    VEC_FREE(&sweep.heap);
    VEC_FREE(&sweep.actives);
}
