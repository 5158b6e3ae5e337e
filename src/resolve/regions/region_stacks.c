#include "resolve/regions/region_stacks.h"

#include <math.h>

#include "base/clock.h"
#include "base/text.h"
#include "resolve/regions/task_regions.h"

struct region_stacks *region_stacks_create(struct region_tree *regions,
                                           const struct host_info *info,
                                           const struct region_listener *listener)
{
    return copy_array(&(struct region_stacks){regions, info, *listener}, 1,
                      sizeof(struct region_stacks));
}

void region_stacks_free(struct region_stacks *stacks)
{
    VEC_EACH (thread, &stacks->threads) {
        VEC_FREE(&thread->open);
        VEC_FREE(&thread->depths_in_use);
    }
    VEC_EACH (process, &stacks->processes)
        VEC_FREE(&process->threads);
    VEC_FREE(&stacks->threads);
    VEC_FREE(&stacks->processes);
    intern_free(&stacks->thread_keys);
    VEC_FREE(&stacks->thread_of_key);
    slot_table_free(&stacks->tasks);
    intern_free(&stacks->task_keys);
    VEC_FREE(&stacks->outer_tasks);
    VEC_FREE(&stacks->spare_stacks);
    intern_free(&stacks->block_keys);
    VEC_FREE(&stacks->blocks);
    free(stacks);
}

uint32_t region_stacks_thread(struct region_stacks *stacks, uint32_t process, uint32_t id)
{
    uint32_t key = intern_bytes(&stacks->thread_keys, (uint32_t[]){process, id}, 2 * sizeof id);
    if (key < stacks->thread_of_key.count)
        return stacks->thread_of_key.items[key];
    uint32_t index = (uint32_t)stacks->threads.count;
    VEC_PUSH(&stacks->thread_of_key, index);
    VEC_PUSH(&stacks->threads, (struct thread){process, id});
    while (stacks->processes.count <= process)
        VEC_PUSH(&stacks->processes, (struct process){.main = NO_THREAD, .latest = NO_THREAD});
    VEC_PUSH(&stacks->processes.items[process].threads, index);
    if (id == stacks->info->processes.items[process].pid)
        stacks->processes.items[process].main = index;
    return index;
}

/* The innermost pushed region if there is one, since a range may have been declared only after it
 * ended. */
static struct open_region *working_region(const struct thread *thread)
{
    struct open_region *region = NULL;
    VEC_EACH (candidate, &thread->open)
        if (!region || region->kind == REGION_RANGE || candidate->kind != REGION_RANGE)
            region = candidate;
    return region;
}

struct step region_stacks_serve(struct region_stacks *stacks, uint32_t index)
{
    const struct thread *thread = stack_current(stacks, index);
    uint64_t missing_task = thread->running_task; /* 0 in a task region's own stack */
    thread = thread->open.count ? thread : stack_leader(stacks, thread);
    struct open_region *region = thread ? working_region(thread) : NULL;
    /* If a task's region was not recorded, the region around the event loop is not its step. */
    if (!region || (missing_task && region->under_task != missing_task))
        return (struct step){0};
    region->is_step = true;
    return stack_step_of(region);
}

static void add_work(struct region_stacks *stacks, struct thread *thread, const char *unit,
                     struct mark mark)
{
    struct region_tree *regions = stacks->regions;
    struct open_region *region = working_region(thread);
    struct work_total work = {
        region ? region->scope.region : stack_inherited_scope(stacks, thread).region, unit, 0};
    memcpy(&work.amount, &mark.value, sizeof work.amount);
    bool is_stray = work.region == TREE_ROOT || !isfinite(work.amount);
    regions->stray_work += is_stray && span_contains(stacks->info->selected, mark.t_ns);
    if (is_stray || !stack_is_in_range(stacks, mark.t_ns))
        return;
    region_tree_add_work(regions, work);
    if (region && (!region->instance.unit || region->instance.unit == unit)) {
        region->instance.unit = unit;
        region->instance.work += work.amount;
    }
}

void region_stacks_apply(struct region_stacks *stacks, uint32_t index, struct mark_type type,
                         const char *name, struct mark mark)
{
    struct thread *thread = &stacks->threads.items[index];
    if (type.kind == MARK_BEGIN && type.region == REGION_TASK)
        task_region_begin(stacks, index, name, mark);
    else if (type.kind == MARK_END && type.region == REGION_TASK)
        task_region_end(stacks, thread->process, mark);
    else if (type.kind == MARK_BEGIN)
        stack_begin(stacks, stack_current(stacks, index), type, name, mark);
    else if (type.kind == MARK_END)
        stack_end(stacks, stack_current(stacks, index), type.region == REGION_RANGE, mark);
    else if (type.kind == MARK_WORK)
        add_work(stacks, stack_current(stacks, index), name, mark);
    else if (type.kind == MARK_TASK)
        thread->running_task = mark.value;
    else if (type.kind == MARK_THREAD)
        thread->does_backward = text_starts_with(name, "pt_autograd");
    else if (type.kind == MARK_THREAD_END)
        stack_close_unended(stacks, thread, false, mark.t_ns);
    if (type.kind == MARK_THREAD)
        thread->running_task = 0; /* Linux reuses the IDs of threads */
}

struct launch_origin region_stacks_launch(struct region_stacks *stacks, uint32_t index,
                                          const char *callpath, enum execution_space space,
                                          int64_t t_ns)
{
    struct thread *thread = stack_current(stacks, index);
    struct open_region *region = thread->open.count ? VEC_LAST(&thread->open) : NULL;
    if (region && space != SPACE_TRACED_DEVICE)
        region->callpath = callpath;
    /* A loop that launches a kernel runs on a device, whatever Kokkos reported. */
    if (region && space == SPACE_TRACED_DEVICE)
        region->space = SPACE_TRACED_DEVICE;
    return (struct launch_origin){t_ns, stacks->threads.items[index].id,
                                  region ? region->scope : stack_inherited_scope(stacks, thread),
                                  callpath};
}

void region_stacks_advance(struct region_stacks *stacks, int64_t until_ns)
{
    VEC_EACH (thread, &stacks->threads) {
        int64_t ended_ns = MIN(stacks->info->processes.items[thread->process].life.until_ns,
                               stacks->info->host->end_ns);
        if (ended_ns < until_ns)
            stack_close_unended(stacks, thread, true, ended_ns);
    }
}

int64_t region_stacks_earliest_loop_ns(const struct region_stacks *stacks)
{
    int64_t earliest_ns = TIME_MAX_NS;
    VEC_EACH (thread, &stacks->threads)
        VEC_EACH (region, &thread->open)
            if (region_is_loop(region->kind) && region->space != SPACE_TRACED_DEVICE)
                earliest_ns = MIN(earliest_ns, region->instance.begin_ns);
    return earliest_ns;
}
