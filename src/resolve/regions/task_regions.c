#include "resolve/regions/task_regions.h"

/* While task regions are open in a stack, they take its place in the sharing of idle energy. */
static void count_child(struct region_stacks *stacks, struct thread *parent, bool begins,
                        int64_t t_ns)
{
    bool was_leaf = !parent->child_tasks;
    parent->child_tasks += begins ? 1 : -1U;
    if (parent->task)
        stacks->processes.items[parent->process].leaf_tasks += !parent->child_tasks - was_leaf;
    if (was_leaf || !parent->child_tasks)
        stack_emit_change(stacks, parent, t_ns);
}

static uint32_t claim_depth(struct thread *owner, uint32_t depth)
{
    while (depth < owner->depths_in_use.count && owner->depths_in_use.items[depth])
        depth++;
    VEC_EXTEND(&owner->depths_in_use, (size_t)depth + 1);
    owner->depths_in_use.items[depth] = true;
    return depth;
}

void task_region_end(struct region_stacks *stacks, uint32_t process, struct mark mark)
{
    uint32_t index = slot_table_find(&stacks->tasks, process, mark.value);
    if (index == NO_THREAD)
        return;
    struct thread *task = &stacks->threads.items[index],
                  *owner = &stacks->threads.items[task->owner];
    struct thread *parent = &stacks->threads.items[task->parent];
    stack_try_end(stacks, task, false, mark);
    if (parent->begun == task->parent_begun)
        count_child(stacks, parent, false, mark.t_ns);
    stack_move_regions(stacks, task, owner, mark.t_ns);
    stacks->processes.items[process].leaf_tasks -= !task->child_tasks;
    owner->depths_in_use.items[task->first_depth] = false;
    *task = (struct thread){process, .open = task->open};
    slot_table_set(&stacks->tasks, process, mark.value, NO_THREAD);
    VEC_PUSH(&stacks->spare_stacks, index);
}

static void remember_outer(struct region_stacks *stacks, const struct thread *outer, uint64_t id)
{
    uint64_t key[] = {outer->process, id};
    uint32_t index = intern_bytes(&stacks->task_keys, key, sizeof key);
    VEC_EXTEND(&stacks->outer_tasks, (size_t)index + 1);
    stacks->outer_tasks.items[index] = outer->task;
}

void task_region_begin(struct region_stacks *stacks, uint32_t index, const char *name,
                       struct mark mark)
{
    uint32_t process = stacks->threads.items[index].process;
    bool is_selected = span_contains(stacks->info->selected, mark.t_ns);
    /* An ID is an address, so it comes again only after its region was abandoned. */
    stacks->regions->unended +=
        slot_table_find(&stacks->tasks, process, mark.value) != NO_THREAD && is_selected;
    task_region_end(stacks, process, mark);
    if (!stacks->spare_stacks.count) {
        VEC_PUSH(&stacks->spare_stacks, (uint32_t)stacks->threads.count);
        VEC_PUSH(&stacks->threads, (struct thread){process});
    }
    struct thread *owner = &stacks->threads.items[index], *parent = stack_current(stacks, index);
    remember_outer(stacks, parent, mark.value);
    uint32_t level = parent->level + (uint32_t)parent->open.count;
    if (level >= MAX_REGION_DEPTH || !mark.value) {
        stacks->regions->too_deep += is_selected;
        return;
    }
    owner->has_had_regions = true;
    uint32_t spare = stacks->spare_stacks.items[--stacks->spare_stacks.count];
    struct thread *task = &stacks->threads.items[spare];
    *task = (struct thread){
        process,
        owner->id,
        .base = stack_innermost(parent),
        .open = task->open,
        .task = mark.value,
        .begun = stacks->begun + 1,
        .owner = index,
        .parent = (uint32_t)(parent - stacks->threads.items),
        .parent_begun = parent->begun,
        .first_depth = claim_depth(owner, parent->first_depth + (uint32_t)parent->open.count),
        .level = level};
    slot_table_set(&stacks->tasks, process, mark.value, spare);
    stacks->processes.items[process].leaf_tasks++;
    count_child(stacks, parent, true, mark.t_ns);
    stack_begin(stacks, task, (struct mark_type){MARK_BEGIN, REGION_PUSHED}, name, mark);
    owner->running_task = mark.value;
}
