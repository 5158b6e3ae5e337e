/* A lease is a bound abstract socket, so it is released however its holder ends. Any user can bind
 * any name, so a holder counts only if it runs as this user or root. In doubt the sensor is sampled
 * twice, which readers correct, rather than not at all. */
#include "record/sampling/sensor_lease.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/hash.h"
#include "base/os/local_socket.h"

bool lease_acquire(struct lease *lease, const char *scope, const char *sensor_id)
{
    char name[96];
    snprintf(name, sizeof name, "ergtrace.lease.%u.%" PRIx64 ".%" PRIx64, getuid(),
             hash_bytes(scope, strlen(scope)), hash_bytes(sensor_id, strlen(sensor_id)));
    lease->fd = local_socket_listen(name);
    if (lease->fd >= 0 || errno != EADDRINUSE)
        return true;
    /* One unanswered check may only mean that the holder is starting or exiting. */
    bool was_unanswered = lease->was_unanswered;
    lease->was_unanswered = !local_socket_is_trusted(name, 0);
    return was_unanswered && lease->was_unanswered;
}

void lease_serve(const struct lease *lease)
{
    if (lease->fd >= 0)
        local_socket_dismiss_callers(lease->fd);
}

void lease_release(struct lease *lease)
{
    if (lease->fd >= 0)
        close(lease->fd);
    lease->fd = -1;
}
