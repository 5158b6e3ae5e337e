/* Tells a recorder that still runs from one that was killed.
 *
 * A recorder writes a heartbeat chunk with each flush, and holds a name in the abstract socket
 * namespace, which Linux frees when it dies. A reader that cannot see that namespace goes by the
 * age of the last heartbeat. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/clock.h"

/* Neither rotation nor a report waits longer for launches, such as those of a suspended process. */
#define MAX_LAUNCH_DELAY_NS (30 * NS_PER_S)

/* The payload of CHUNK_HEARTBEAT. */
struct heartbeat {
    uint64_t namespace_id; /* of the recorder's boot and network namespace */
    int64_t pid, wall_ns;
};

/* Holds this process's name for the folder of that file. Returns a descriptor to close, or -1. */
int heartbeat_bind(const char *file_path);
/* `is_bound` says whether heartbeat_bind() succeeded. */
struct heartbeat heartbeat_now(bool is_bound);
bool heartbeat_is_alive(const struct heartbeat *last, const char *file_path);
