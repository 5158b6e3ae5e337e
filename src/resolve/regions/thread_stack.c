/* A thread's open regions form one stack, whichever interface they came through. If a region ends
 * before one that began inside it, the inner one moves up a level for the rest of its time. If a
 * range ends while several later ranges are open, those are concurrent, like requests in flight,
 * and are siblings from then on.
 *
 * Worker threads, such as OpenMP's and those of PyTorch's backward pass, inherit the regions of the
 * thread that they work for. */
#include "resolve/regions/thread_stack.h"

#include "base/clock.h"
#include "base/text.h"

#define MAX_NESTED_RANGES 3 /* if more are open when the first ends, they are concurrent */

struct region_scope stack_innermost(const struct thread *thread)
{
    return thread->open.count ? VEC_LAST(&thread->open)->scope : (struct region_scope){0};
}

struct thread *stack_current(const struct region_stacks *stacks, uint32_t index)
{
    struct thread *thread = &stacks->threads.items[index];
    /* A task may outlive the region that it was created in. */
    uint64_t id = thread->running_task;
    for (int level = 0; id && level < MAX_REGION_DEPTH; level++) {
        uint32_t task = slot_table_find(&stacks->tasks, thread->process, id);
        if (task != NO_THREAD)
            return &stacks->threads.items[task];
        uint64_t key[] = {thread->process, id};
        uint32_t known = intern_find(&stacks->task_keys, key, sizeof key);
        id = known == INTERN_ABSENT ? 0 : stacks->outer_tasks.items[known];
    }
    return thread;
}

struct thread *stack_leader(const struct region_stacks *stacks, const struct thread *thread)
{
    const struct process *process = &stacks->processes.items[thread->process];
    uint32_t leader = thread->does_backward || !thread->has_had_regions ? process->main : NO_THREAD;
    if (thread->does_backward &&
        (leader == NO_THREAD || !stack_current(stacks, leader)->open.count))
        leader = process->latest;
    if (leader == NO_THREAD)
        return NULL;
    /* A backward pass blocks its task. Other workers could be working for any of several tasks. */
    return thread->does_backward || process->leaf_tasks == 1 ? stack_current(stacks, leader)
                                                             : &stacks->threads.items[leader];
}

struct region_scope stack_inherited_scope(const struct region_stacks *stacks,
                                          const struct thread *thread)
{
    const struct thread *leader = stack_leader(stacks, thread);
    struct region_scope scope = leader ? stack_innermost(leader) : (struct region_scope){0};
    scope.label = NULL;
    return scope;
}

void stack_emit_change(struct region_stacks *stacks, struct thread *thread, int64_t t_ns)
{
    const struct event_sink *sink = stacks->listener.sink;
    struct region_scope now = stack_innermost(thread);
    /* Where steps are measured, handlers that wait for them must not take their energy. */
    if (stacks->regions->steps ? !now.instance_id : thread->child_tasks > 0)
        now = (struct region_scope){0};
    if (sink->scope_change)
        sink->scope_change(sink->context, thread->process, t_ns, thread->emitted, now);
    thread->emitted = now;
}

static enum row_kind row_kind_of(enum region_kind kind)
{
    static const enum row_kind kinds[REGION_KIND_COUNT] = {
        [REGION_PUSHED] = KIND_REGION,
        [REGION_RANGE] = KIND_REGION,
        [REGION_PARALLEL_FOR] = KIND_PARALLEL_FOR,
        [REGION_PARALLEL_REDUCE] = KIND_PARALLEL_REDUCE,
        [REGION_PARALLEL_SCAN] = KIND_PARALLEL_SCAN,
        [REGION_DEEP_COPY] = KIND_DEEP_COPY,
        [REGION_FENCE] = KIND_FENCE};
    return kinds[kind];
}

static void set_scope(struct region_stacks *stacks, struct thread *thread,
                      struct open_region *region, int64_t t_ns)
{
    const struct open_region *outer = region > thread->open.items ? region - 1 : NULL;
    bool after_range = outer && region->kind == REGION_RANGE && outer->kind == REGION_RANGE;
    bool beside = after_range && outer->concurrent;
    region->concurrent |= beside;
    region->scope = region->around = !outer ? thread->base : beside ? outer->around : outer->scope;
    /* Ranges of one name overlap, and do not nest. */
    region->scope.region = after_range && outer->name == region->name
                               ? outer->scope.region
                               : region_tree_node(stacks->regions, region->around.region,
                                                  region->name, row_kind_of(region->kind));
    region->repeats = outer && outer->scope.region == region->scope.region;
    for (const struct open_region *other = outer;
         beside && !region->repeats && other > thread->open.items && other->concurrent;)
        region->repeats = (--other)->scope.region == region->scope.region;
    if (region_is_loop(region->kind))
        region->scope.label = region->name;
    if (region->instance_id)
        region->scope.instance_id = region->instance_id;
    region->scoped_ns = t_ns;
}

static struct node *count_time(struct region_stacks *stacks, const struct open_region *region,
                               int64_t until_ns)
{
    struct span range = stacks->info->range;
    struct node *node = &stacks->regions->tree.nodes.items[region->scope.region];
    int64_t inside_ns = MIN(until_ns, range.until_ns) - MAX(region->scoped_ns, range.from_ns);
    node->seconds += inside_ns > 0 && !region->repeats ? ns_to_s(inside_ns) : 0;
    return node;
}

bool stack_is_in_range(const struct region_stacks *stacks, int64_t t_ns)
{
    return t_ns >= stacks->info->range.from_ns && t_ns <= stacks->info->range.until_ns &&
           span_contains(stacks->info->selected, t_ns);
}

/* --each matches a region by its name, or by the last parts of its path. */
static bool is_listed(const struct region_tree *regions, uint32_t node)
{
    const char *listed = regions->listed;
    for (size_t left = listed ? strlen(listed) : 0; left && node != TREE_ROOT;) {
        const char *name = region_tree_name(regions, node);
        size_t length = strlen(name);
        if (length > left || memcmp(listed + left - length, name, length) != 0)
            return false;
        left -= length;
        if (left == 0 || listed[--left] != *PATH_SEPARATOR)
            return left == 0;
        node = regions->tree.nodes.items[node].key.parent;
    }
    return false;
}

/* Returns the ID of the listed instance that takes this step. */
static uint32_t join_block(struct region_stacks *stacks, const struct open_region *step)
{
    struct region_tree *regions = stacks->regions;
    uint32_t key[] = {step->instance.process, step->scope.region};
    uint32_t index = intern_bytes(&stacks->block_keys, key, sizeof key);
    VEC_EXTEND(&stacks->blocks, (size_t)index + 1);
    struct open_block *block = &stacks->blocks.items[index];
    if (block->steps++ % regions->steps->steps_per_block == 0) {
        VEC_PUSH(&regions->instances, (struct listed_instance){step->instance});
        block->id = (uint32_t)regions->instances.count;
    }
    return block->id;
}

static void list_if_wanted(struct region_stacks *stacks, struct open_region *region)
{
    struct region_tree *regions = stacks->regions;
    if (!stack_is_in_range(stacks, region->instance.begin_ns))
        return;
    if (regions->steps && step_plan_has(regions->steps, region->ordinal)) {
        region->scope.instance_id = region->instance_id = join_block(stacks, region);
    } else if ((!region->scope.instance_id || region->repeats) &&
               is_listed(regions, region->scope.region)) {
        VEC_PUSH(&regions->instances, (struct listed_instance){region->instance});
        region->scope.instance_id = region->instance_id = (uint32_t)regions->instances.count;
    }
}

void stack_begin(struct region_stacks *stacks, struct thread *thread, struct mark_type type,
                 const char *name, struct mark mark)
{
    struct region_tree *regions = stacks->regions;
    bool is_range = type.region == REGION_RANGE;
    if (thread->open.count >= (is_range ? MAX_RANGE_DEPTH : MAX_REGION_DEPTH)) {
        regions->too_deep += span_contains(stacks->info->selected, mark.t_ns);
        stacks->processes.items[thread->process].hidden_ranges += is_range;
        VEC_LAST(&thread->open)->hidden += !is_range;
        return;
    }
    if (!thread->open.count && !thread->task) {
        bool is_main = thread->id == stacks->info->processes.items[thread->process].pid;
        thread->has_had_regions = true;
        thread->does_backward |= !is_main && text_starts_with(name, AUTOGRAD_ENGINE_PREFIX);
        thread->base = stack_inherited_scope(stacks, thread);
    }
    if (!thread->does_backward)
        stacks->processes.items[thread->process].latest =
            thread->task ? thread->owner : (uint32_t)(thread - stacks->threads.items);
    VEC_PUSH(&thread->open,
             (struct open_region){
                 .name = name,
                 .kind = type.region < REGION_KIND_COUNT ? type.region : REGION_PUSHED,
                 .space = type.space,
                 .key = mark.value,
                 .instance = {thread->process, thread->id,
                              .depth = thread->first_depth + (uint32_t)thread->open.count,
                              .begin_ns = mark.t_ns},
                 .ordinal = ++stacks->begun,
                 .under_task = thread->running_task});
    struct open_region *region = VEC_LAST(&thread->open);
    set_scope(stacks, thread, region, mark.t_ns);
    list_if_wanted(stacks, region);
    stack_emit_change(stacks, thread, mark.t_ns);
}

struct step stack_step_of(const struct open_region *region)
{
    return (struct step){region->ordinal, region->instance.begin_ns, region->instance.process,
                         region->scope.region, region->instance_id};
}

static void emit_end(struct region_stacks *stacks, const struct open_region *region)
{
    const struct region_listener *listener = &stacks->listener;
    const struct region_instance *instance = &region->instance;
    if (region->instance_id) {
        struct region_instance *listed =
            &stacks->regions->instances.items[region->instance_id - 1].instance;
        int64_t begin_ns = listed->begin_ns; /* a block keeps that of its first step */
        *listed = *instance;
        listed->begin_ns = begin_ns;
    }
    struct step step = stack_step_of(region);
    if (region->is_step && listener->sink->step_end)
        listener->sink->step_end(listener->sink->context, &step, instance->end_ns);
    struct span selected = stacks->info->selected;
    if (listener->sink->region && instance->end_ns >= selected.from_ns &&
        instance->begin_ns <= selected.until_ns)
        listener->sink->region(listener->sink->context, instance);
    if (region_is_loop(region->kind) && region->space != SPACE_TRACED_DEVICE)
        listener->loop(listener->context, instance, region->space,
                       &(struct launch_origin){instance->begin_ns, instance->thread, region->scope,
                                               region->callpath});
}

static void close_region(struct region_stacks *stacks, struct thread *thread,
                         struct open_region *region, int64_t t_ns)
{
    region->instance.region = region->scope.region;
    region->instance.end_ns = t_ns = MAX(t_ns, region->instance.begin_ns);
    count_time(stacks, region, t_ns)->calls += stack_is_in_range(stacks, region->instance.begin_ns);
    emit_end(stacks, region);
    size_t ranges = 0;
    for (const struct open_region *at = region;
         at < thread->open.items + thread->open.count && at->kind == REGION_RANGE; at++)
        ranges++;
    if (ranges > MAX_NESTED_RANGES)
        region[1].concurrent = true;
    for (thread->open.count--; region < thread->open.items + thread->open.count; region++) {
        *region = region[1];
        count_time(stacks, region, t_ns);
        set_scope(stacks, thread, region, t_ns);
    }
    stack_emit_change(stacks, thread, t_ns);
}

bool stack_try_end(struct region_stacks *stacks, struct thread *thread, bool is_range,
                   struct mark mark)
{
    if (!is_range && thread->open.count && VEC_LAST(&thread->open)->hidden) {
        VEC_LAST(&thread->open)->hidden--;
        return true;
    }
    for (size_t i = thread->open.count; i-- > 0;) {
        struct open_region *region = &thread->open.items[i];
        if (region->key == mark.value && (region->kind == REGION_RANGE) == is_range) {
            close_region(stacks, thread, region, mark.t_ns);
            return true;
        }
    }
    return false;
}

/* A region of another interface may have begun under another task region than it ends in. */
static bool try_end_in_tasks(struct region_stacks *stacks, const struct thread *ending,
                             bool is_range, struct mark mark)
{
    if (!stacks->tasks.open)
        return false;
    VEC_EACH (other, &stacks->threads)
        if (other->process == ending->process && (is_range || other->id == ending->id) &&
            stack_try_end(stacks, other, is_range, mark))
            return true;
    return false;
}

void stack_end(struct region_stacks *stacks, struct thread *thread, bool is_range, struct mark mark)
{
    bool ended = stack_try_end(stacks, thread, is_range, mark);
    struct process *process = &stacks->processes.items[thread->process];
    for (size_t i = 0; is_range && !ended && i < process->threads.count; i++)
        ended =
            stack_try_end(stacks, &stacks->threads.items[process->threads.items[i]], true, mark);
    ended = ended || try_end_in_tasks(stacks, thread, is_range, mark);
    if (!ended && is_range && process->hidden_ranges)
        process->hidden_ranges--;
    else
        stacks->regions->stray_ends += !ended && span_contains(stacks->info->selected, mark.t_ns);
}

void stack_close_unended(struct region_stacks *stacks, struct thread *thread, bool ranges_too,
                         int64_t t_ns)
{
    for (size_t i = thread->open.count; i-- > 0;) {
        struct open_region *region = &thread->open.items[i];
        if (region->kind == REGION_RANGE && !ranges_too)
            continue;
        if (span_contains(stacks->info->selected, t_ns))
            stacks->regions->unended += 1 + region->hidden;
        close_region(stacks, thread, region, t_ns);
    }
}

void stack_move_regions(struct region_stacks *stacks, struct thread *from, struct thread *to,
                        int64_t t_ns)
{
    if (!from->open.count)
        return;
    size_t first = to->open.count;
    if (!first)
        to->base = stack_inherited_scope(stacks, to);
    VEC_EACH (region, &from->open) {
        count_time(stacks, region, t_ns);
        VEC_PUSH(&to->open, *region);
    }
    VEC_EACH (region, &to->open)
        if (region >= to->open.items + first)
            set_scope(stacks, to, region, t_ns);
    from->open.count = 0;
    stack_emit_change(stacks, from, t_ns);
    stack_emit_change(stacks, to, t_ns);
}
