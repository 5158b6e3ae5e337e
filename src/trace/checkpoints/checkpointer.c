#include "trace/checkpoints/checkpointer.h"

#include "base/clock.h"
#include "base/text.h"
#include "trace/checkpoints/live_marks.h"
#include "trace/checkpoints/requests_in_flight.h"
#include "trace/events.h"

#define PERIOD_NS (800 * NS_PER_MS) /* a little less than between a recorder's flushes */
/* Marks that no longer matter are dropped once the log has doubled, and grown by this many. */
#define MIN_LOG_GROWTH (1 << 13)
#define MAX_LIVE_MARKS (1 << 15)
#define MAX_GRAPH_LIFE_NS (30 * NS_PER_S) /* from a forward operator to its backward node */

struct process_state {
    uint32_t process;
    bool has_exited;
    struct mark launches[2]; /* with the highest ID of CUPTI's, and of the probe's own */
    bool has_launched[2];
    /* The first forward operator since the optimizer's last step, and since the one before. A graph
     * may outlive the step of another optimizer. 0 for none. */
    int64_t operators_ns[2], last_operator_ns;
};

/* The marks that may still matter, and what they point to. */
struct generation {
    mark_log log;
    struct intern names, thread_keys;
    VEC(int64_t) latest_ns; /* by thread */
};

struct checkpointer {
    struct generation marks;
    VEC(struct process_state) processes;
    struct requests_in_flight requests;
    int64_t latest_ns, written_ns, requests_since_ns;
    size_t compacted_count; /* of marks and requests, after the last compaction */
    bool is_stale, has_written, is_partial, told_partial;
};

/* What is looked up once for each site of a batch. */
struct site_state {
    struct logged_mark logged; /* its name is NULL if the site's marks are not logged */
    uint32_t process, request;
    bool is_optimizer_step;
};

struct checkpointer *checkpointer_create(void)
{
    return new_array(1, sizeof(struct checkpointer));
}

static void generation_free(struct generation *marks)
{
    VEC_FREE(&marks->log);
    intern_free(&marks->names);
    intern_free(&marks->thread_keys);
    VEC_FREE(&marks->latest_ns);
}

void checkpointer_free(struct checkpointer *checkpointer)
{
    generation_free(&checkpointer->marks);
    VEC_FREE(&checkpointer->processes);
    requests_free(&checkpointer->requests);
    free(checkpointer);
}

static struct process_state *find_process(const struct checkpointer *checkpointer, uint32_t process)
{
    VEC_EACH (state, &checkpointer->processes)
        if (state->process == process)
            return state;
    return NULL;
}

static uint32_t process_index(struct checkpointer *checkpointer, uint32_t process)
{
    if (!find_process(checkpointer, process))
        VEC_PUSH(&checkpointer->processes, (struct process_state){process});
    return (uint32_t)(find_process(checkpointer, process) - checkpointer->processes.items);
}

static struct logged_mark logged_at(struct generation *marks, struct mark_site site)
{
    site.name = intern_key(&marks->names, intern_string(&marks->names, site.name));
    uint32_t key[] = {site.process, site.thread};
    uint32_t thread = intern_bytes(&marks->thread_keys, key, sizeof key);
    VEC_EXTEND(&marks->latest_ns, (size_t)thread + 1);
    return (struct logged_mark){site, .thread = thread};
}

/* Returns false if the mark is older than one that it must follow. */
static bool log_mark(struct generation *marks, struct logged_mark logged, struct mark mark)
{
    logged.mark = mark;
    VEC_PUSH(&marks->log, logged);
    struct mark_type type = logged.site.type;
    if (type.region == REGION_RANGE ||
        (type.kind != MARK_BEGIN && type.kind != MARK_END && type.kind != MARK_MODULE))
        return true;
    int64_t *latest_ns = &marks->latest_ns.items[logged.thread];
    *latest_ns = MAX(*latest_ns, mark.t_ns);
    return *latest_ns == mark.t_ns;
}

static bool is_logged(struct mark_type type)
{
    switch (type.kind) {
    case MARK_THREAD:
    case MARK_THREAD_END:
    case MARK_BEGIN:
    case MARK_END:
    case MARK_TASK:
    case MARK_MODULE:
    case MARK_REQUEST_BEGIN:
    case MARK_TENANT:
        return true;
    default:
        return type.kind == MARK_LAUNCH && type.space != SPACE_TRACED_DEVICE;
    }
}

static struct site_state site_state_of(struct checkpointer *checkpointer,
                                       const struct mark_site *site)
{
    bool begins = site->type.kind == MARK_BEGIN;
    /* XLA's graphs are explained by a module's first execution, and PC samples have no time. */
    checkpointer->is_partial |= site->type.kind == MARK_INSTRUCTIONS ||
                                (begins && text_starts_with(site->name, XLA_MODULE_PREFIX));
    return (struct site_state){is_logged(site->type) ? logged_at(&checkpointer->marks, *site)
                                                     : (struct logged_mark){.thread = 0},
                               process_index(checkpointer, site->process), INTERN_ABSENT,
                               begins && text_starts_with(site->name, OPTIMIZER_STEP_PREFIX)};
}

static void follow_process(struct process_state *process, struct mark_type type, struct mark mark,
                           bool is_optimizer_step)
{
    if (type.kind == MARK_LAUNCH && type.space == SPACE_TRACED_DEVICE) {
        bool own = mark.value & OWN_CORRELATIONS;
        if (!process->has_launched[own] ||
            correlation_precedes(process->launches[own].value, mark.value))
            process->launches[own] = mark;
        process->has_launched[own] = true;
    } else if (type.kind == MARK_FORWARD) {
        process->operators_ns[0] = process->operators_ns[0] ? process->operators_ns[0] : mark.t_ns;
        process->last_operator_ns = mark.t_ns;
    } else if (is_optimizer_step) {
        process->operators_ns[1] = process->operators_ns[0];
        process->operators_ns[0] = 0;
    }
}

static void drop_exited(struct checkpointer *checkpointer)
{
    size_t kept = 0;
    VEC_EACH (state, &checkpointer->processes)
        if (!state->has_exited)
            checkpointer->processes.items[kept++] = *state;
    bool any_exited = kept < checkpointer->processes.count;
    checkpointer->processes.count = kept;
    VEC_EACH (logged, &checkpointer->marks.log)
        logged->is_live &= !any_exited || find_process(checkpointer, logged->site.process);
}

static size_t logged_count(const struct checkpointer *checkpointer)
{
    return checkpointer->marks.log.count + checkpointer->requests.lives.count;
}

static void compact(struct checkpointer *checkpointer)
{
    struct generation *old = &checkpointer->marks, kept = {0};
    live_marks_choose(&old->log, old->latest_ns.count, checkpointer->latest_ns);
    checkpointer->requests_since_ns =
        requests_retire(&checkpointer->requests, checkpointer->latest_ns);
    VEC_EACH (logged, &old->log)
        if (mark_is_of_request(logged->site.type.kind))
            logged->is_live = requests_need_mark(&checkpointer->requests, logged->site.type.kind,
                                                 logged->site.name, logged->mark);
    drop_exited(checkpointer);
    VEC_EACH (logged, &old->log) {
        /* No end is dropped, since its region would stay open. */
        bool fits = kept.log.count < MAX_LIVE_MARKS || logged->site.type.kind == MARK_END;
        checkpointer->is_partial |= logged->is_live && !fits;
        if (!logged->is_live || !fits)
            continue;
        struct logged_mark copy = logged_at(&kept, logged->site);
        log_mark(&kept, copy, logged->mark);
        kept.latest_ns.items[copy.thread] = old->latest_ns.items[logged->thread];
    }
    generation_free(old);
    *old = kept;
    checkpointer->compacted_count = logged_count(checkpointer);
}

void checkpointer_add_marks(struct checkpointer *checkpointer, const struct mark_batch *batch)
{
    struct site_state *states = new_array(batch->sites.count, sizeof *states);
    for (size_t i = 0; i < batch->sites.count; i++)
        states[i] = site_state_of(checkpointer, &batch->sites.items[i]);
    VEC_EACH (item, &batch->marks) {
        const struct mark_site *site = &batch->sites.items[item->site];
        struct site_state *state = &states[item->site];
        checkpointer->latest_ns = MAX(checkpointer->latest_ns, item->mark.t_ns);
        checkpointer->written_ns =
            checkpointer->written_ns ? checkpointer->written_ns : item->mark.t_ns;
        follow_process(&checkpointer->processes.items[state->process], site->type, item->mark,
                       state->is_optimizer_step);
        if (state->logged.site.name)
            checkpointer->is_partial |= !log_mark(&checkpointer->marks, state->logged, item->mark);
        if (!mark_is_of_request(site->type.kind))
            continue;
        if (state->request == INTERN_ABSENT || site->type.kind == MARK_TENANT)
            state->request = requests_find(&checkpointer->requests, site->type.kind, site->name,
                                           item->mark.value);
        requests_add_mark(&checkpointer->requests, state->request, site->type.kind,
                          item->mark.t_ns);
    }
    free(states);
    checkpointer->is_stale = true;
    if (logged_count(checkpointer) > 2 * checkpointer->compacted_count + MIN_LOG_GROWTH)
        compact(checkpointer);
}

void checkpointer_add_exit(struct checkpointer *checkpointer, uint32_t process, int64_t t_ns,
                           bool has_pending_marks)
{
    if (!has_pending_marks && !find_process(checkpointer, process))
        return;
    uint32_t index = process_index(checkpointer, process);
    checkpointer->processes.items[index].has_exited = true;
    checkpointer->latest_ns = CLAMP(t_ns, checkpointer->latest_ns, TIME_MAX_NS);
    checkpointer->is_stale = true;
}

bool checkpointer_is_stale(const struct checkpointer *checkpointer)
{
    return checkpointer->is_stale;
}

bool checkpointer_is_due(const struct checkpointer *checkpointer)
{
    /* One partial checkpoint tells a reader not to use the earlier ones. */
    if (checkpointer->is_partial)
        return checkpointer->has_written && !checkpointer->told_partial;
    return checkpointer->is_stale &&
           checkpointer->latest_ns - checkpointer->written_ns >= PERIOD_NS;
}

static void add_to_batch(struct mark_batch *batch, struct intern *site_ids,
                         const struct mark_site *site, struct mark mark)
{
    uint32_t id = intern_bytes(site_ids, site, sizeof *site);
    if (id == batch->sites.count)
        VEC_PUSH(&batch->sites, *site);
    VEC_PUSH(&batch->marks, (struct sited_mark){mark, id});
}

static int64_t operators_since_ns(const struct process_state *process, int64_t now_ns)
{
    int64_t since_ns = process->operators_ns[process->operators_ns[1] != 0];
    int64_t oldest_ns = now_ns - MAX_GRAPH_LIFE_NS;
    return since_ns && process->last_operator_ns >= oldest_ns ? MAX(since_ns, oldest_ns)
                                                              : TIME_MAX_NS;
}

int64_t checkpointer_encode(struct checkpointer *checkpointer, byte_vec *out)
{
    compact(checkpointer);
    struct checkpoint checkpoint = {checkpointer->is_partial, TIME_MAX_NS,
                                    checkpointer->requests_since_ns};
    struct intern site_ids = {0};
    VEC_EACH (logged, &checkpointer->marks.log)
        add_to_batch(&checkpoint.batch, &site_ids, &logged->site, logged->mark);
    VEC_EACH (process, &checkpointer->processes) {
        checkpoint.operators_since_ns = MIN(checkpoint.operators_since_ns,
                                            operators_since_ns(process, checkpointer->latest_ns));
        for (size_t own = 0; own < COUNT_OF(process->launches); own++)
            if (process->has_launched[own])
                add_to_batch(&checkpoint.batch, &site_ids,
                             &(struct mark_site){"", process->process, .type.kind = MARK_LAUNCH},
                             process->launches[own]);
    }
    checkpoint_encode(&checkpoint, out);
    mark_batch_free(&checkpoint.batch);
    intern_free(&site_ids);
    checkpointer->is_stale = false;
    checkpointer->has_written = true;
    checkpointer->told_partial = checkpointer->is_partial;
    return checkpointer->written_ns = checkpointer->latest_ns;
}
