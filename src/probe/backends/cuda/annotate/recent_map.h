/* A thread-safe map to annotations, which forgets what has not been used for a long time. Records
 * arrive after their calls and nodes are gone, so nothing says when an entry is no longer needed.
 */
#pragma once

#include <stdatomic.h>

#include "probe/device/handle_map.h"

/* A zeroed one is empty. */
struct recent_map {
    pthread_mutex_t lock;
    atomic_bool in_use;
    struct handles newer, older;
};

/* A value of 0 is not stored. */
void recent_map_put(struct recent_map *map, uint64_t key, uint32_t value);
/* Returns 0 if the key is absent. */
uint32_t recent_map_get(struct recent_map *map, uint64_t key);
void recent_map_clear(struct recent_map *map);
