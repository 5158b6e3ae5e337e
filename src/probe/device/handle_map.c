/* Open addressing with linear probing, and Knuth's deletion (TAOCP 6.4, algorithm R). */
#include "probe/device/handle_map.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"

static size_t home_slot(const struct handles *handles, uint64_t key)
{
    return (size_t)(key * UINT64_C(0x9e3779b97f4a7c15) >> 32) & (handles->capacity - 1);
}

static struct handle_slot *slot_of(const struct handles *handles, uint64_t key)
{
    size_t at = home_slot(handles, key);
    while (handles->slots[at].value && handles->slots[at].key != key)
        at = (at + 1) & (handles->capacity - 1);
    return &handles->slots[at];
}

static bool grow(struct handles *handles)
{
    size_t old_capacity = handles->capacity, capacity = old_capacity ? 2 * old_capacity : 64;
    struct handle_slot *old = handles->slots, *slots = calloc(capacity, sizeof *slots);
    if (!slots)
        return false;
    handles->slots = slots;
    handles->capacity = capacity;
    for (size_t i = 0; i < old_capacity; i++)
        if (old[i].value)
            *slot_of(handles, old[i].key) = old[i];
    free(old);
    return true;
}

static void *get(struct handles *handles, uint64_t key)
{
    pthread_mutex_lock(&handles->lock);
    void *value = handles->count ? slot_of(handles, key)->value : NULL;
    pthread_mutex_unlock(&handles->lock);
    return value;
}

static bool put(struct handles *handles, uint64_t key, void *value)
{
    pthread_mutex_lock(&handles->lock);
    bool has_room = 2 * handles->count < handles->capacity || grow(handles);
    if (has_room) {
        struct handle_slot *slot = slot_of(handles, key);
        handles->count += !slot->value;
        *slot = (struct handle_slot){key, value};
    }
    pthread_mutex_unlock(&handles->lock);
    return has_room;
}

void *handles_get(struct handles *handles, const void *handle)
{
    return get(handles, (uintptr_t)handle);
}

bool handles_put(struct handles *handles, const void *handle, void *value)
{
    return put(handles, (uintptr_t)handle, value);
}

static void delete_slot(struct handles *handles, size_t hole)
{
    size_t mask = handles->capacity - 1;
    for (size_t at = (hole + 1) & mask; handles->slots[at].value; at = (at + 1) & mask)
        if (((at - home_slot(handles, handles->slots[at].key)) & mask) >= ((at - hole) & mask)) {
            handles->slots[hole] = handles->slots[at];
            hole = at;
        }
    handles->slots[hole].value = NULL;
    handles->count--;
}

void *handles_remove(struct handles *handles, const void *handle)
{
    pthread_mutex_lock(&handles->lock);
    struct handle_slot *slot = handles->count ? slot_of(handles, (uintptr_t)handle) : NULL;
    void *value = slot ? slot->value : NULL;
    if (value)
        delete_slot(handles, (size_t)(slot - handles->slots));
    pthread_mutex_unlock(&handles->lock);
    return value;
}

const char *handles_keep_name(const char *name)
{
    static struct handles names;
    uint64_t hash = hash_bytes(name, strlen(name));
    char *kept = get(&names, hash);
    if (!kept && (kept = strdup(name)))
        put(&names, hash, kept);
    return kept ? kept : "";
}
