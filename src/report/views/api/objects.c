/* One thread may release what another created, so changes are buffered and sorted by time. */
#include "report/views/api/objects.h"

#define MAX_RELEASED 65536

void objects_add(struct objects *objects, uint32_t process, uint32_t site, unsigned flags,
                 const struct api_call *call)
{
    /* A handle can be given out again before the call that released it has returned. */
    if (flags & (CALL_CREATES | CALL_RETAINS | CALL_RELEASES))
        VEC_PUSH(&objects->pending,
                 (struct object_change){flags & CALL_CREATES ? call->end_ns : call->start_ns,
                                        objects->change_count++, call->object, call->bytes, process,
                                        site, flags});
}

static void add_memory(struct objects *objects, uint32_t process, double bytes)
{
    VEC_EXTEND(&objects->memory, (size_t)process + 1);
    struct device_memory *memory = &objects->memory.items[process];
    memory->bytes += bytes;
    memory->peak_bytes = MAX(memory->peak_bytes, memory->bytes);
}

static void apply(struct objects *objects, const struct object_change *change)
{
    uint64_t key[] = {change->process, change->handle};
    bool creates = change->flags & CALL_CREATES;
    uint32_t id = creates ? intern_bytes(&objects->keys, key, sizeof key)
                          : intern_find(&objects->keys, key, sizeof key);
    if (id == INTERN_ABSENT)
        return;
    VEC_EXTEND(&objects->all, (size_t)id + 1);
    struct live_object *object = &objects->all.items[id];
    if (object->references && change->flags & CALL_RETAINS) {
        object->references++;
    } else if (object->references && (creates || --object->references == 0)) {
        /* If a live handle is given out again, its object was destroyed with its context. */
        add_memory(objects, change->process, -(double)object->bytes);
        object->references = 0;
        objects->live_count--;
    }
    if (creates) {
        *object = (struct live_object){1, change->flags & CALL_DEVICE_MEMORY ? change->bytes : 0,
                                       change->site};
        add_memory(objects, change->process, (double)object->bytes);
        objects->live_count++;
    }
}

static void forget_released(struct objects *objects)
{
    struct intern keys = {0};
    for (uint32_t id = 0; id < objects->all.count; id++) {
        const struct intern_key *key = &objects->keys.keys.items[id];
        if (objects->all.items[id].references)
            objects->all.items[intern_bytes(&keys, key->bytes, key->size)] = objects->all.items[id];
    }
    objects->all.count = intern_count(&keys);
    intern_free(&objects->keys);
    objects->keys = keys;
}

static int compare_changes(const void *left, const void *right)
{
    const struct object_change *a = left, *b = right;
    return a->t_ns != b->t_ns ? COMPARE(a->t_ns, b->t_ns) : COMPARE(a->order, b->order);
}

void objects_advance(struct objects *objects, int64_t until_ns)
{
    VEC_SORT(&objects->pending, compare_changes);
    size_t applied = 0;
    while (applied < objects->pending.count && objects->pending.items[applied].t_ns < until_ns)
        apply(objects, &objects->pending.items[applied++]);
    VEC_DROP_FRONT(&objects->pending, applied);
    if (objects->all.count > 2 * objects->live_count + MAX_RELEASED)
        forget_released(objects);
}

void objects_free(struct objects *objects)
{
    VEC_FREE(&objects->pending);
    intern_free(&objects->keys);
    VEC_FREE(&objects->all);
    VEC_FREE(&objects->memory);
}
