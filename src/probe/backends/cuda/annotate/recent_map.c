#include "probe/backends/cuda/annotate/recent_map.h"

#include <stdlib.h>

#define GENERATION_KEYS ((size_t)1 << 18)

static void put_locked(struct recent_map *map, uint64_t key, void *value)
{
    if (map->newer.count >= GENERATION_KEYS) {
        free(map->older.slots);
        map->older = map->newer;
        map->newer = (struct handles){0};
    }
    handles_put(&map->newer, handle_of_number(key), value);
}

void recent_map_put(struct recent_map *map, uint64_t key, uint32_t value)
{
    if (!value)
        return;
    map->in_use = true;
    pthread_mutex_lock(&map->lock);
    put_locked(map, key, (void *)handle_of_number(value));
    pthread_mutex_unlock(&map->lock);
}

uint32_t recent_map_get(struct recent_map *map, uint64_t key)
{
    if (!map->in_use)
        return 0;
    pthread_mutex_lock(&map->lock);
    void *value = handles_get(&map->newer, handle_of_number(key));
    if (!value) {
        value = handles_get(&map->older, handle_of_number(key));
        if (value)
            put_locked(map, key, value);
    }
    pthread_mutex_unlock(&map->lock);
    return (uint32_t)(uintptr_t)value;
}

void recent_map_clear(struct recent_map *map)
{
    pthread_mutex_lock(&map->lock);
    free(map->older.slots);
    free(map->newer.slots);
    map->older = map->newer = (struct handles){0};
    pthread_mutex_unlock(&map->lock);
}
