/* What the probe knows of a vendor's handles. Any thread may use a table, and a zeroed one is
 * empty.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

struct handles {
    pthread_mutex_t lock;
    struct handle_slot {
        uint64_t key;
        void *value; /* NULL where the slot is empty */
    } * slots;
    size_t count, capacity;
};

void *handles_get(struct handles *handles, const void *handle);
/* Replaces what was there. Returns false for want of memory. */
bool handles_put(struct handles *handles, const void *handle, void *value);
/* Removes it too. */
void *handles_remove(struct handles *handles, const void *handle);

/* A copy that lasts as long as the process, and is made once for each text. */
const char *handles_keep_name(const char *name);
