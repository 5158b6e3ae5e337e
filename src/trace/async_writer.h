/* Writes a file from a thread of its own, so that a slow or full file system holds up nobody. What
 * cannot be written yet waits in memory, and is tried again. */
#pragma once

#include <stddef.h>

#include "base/error.h"

#define ASYNC_WRITER_CONGESTED_BYTES (64 << 20)
#define ASYNC_WRITER_MAX_BYTES (256 << 20)

struct async_writer_status {
    size_t waiting_bytes;
    double behind_s; /* how long the oldest of them have waited */
    int cause;       /* the errno of the last write, or 0 */
};

/* Takes over the descriptor, unless it returns NULL for want of a thread. */
struct async_writer *async_writer_open(const char *path, int fd);
/* Returns false, and takes nothing, beyond ASYNC_WRITER_MAX_BYTES. */
bool async_writer_put(struct async_writer *writer, const void *bytes, size_t size);
struct async_writer_status async_writer_status(struct async_writer *writer);
/* Waits for as long as there is progress. What is left then goes to a file under TMPDIR, and the
 * error says how to join the two. */
bool async_writer_close(struct async_writer *writer, struct error *error);
