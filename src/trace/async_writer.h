/* Writes a file on a background thread, so that a slow or full file system never blocks the caller.
 * Data that cannot be written yet is queued in memory and retried. */
#pragma once

#include <stddef.h>

#include "base/error.h"
#include "trace/pieces/piece_switch.h"

#define ASYNC_WRITER_CONGESTED_BYTES (64 << 20)
#define ASYNC_WRITER_MAX_BYTES (256 << 20)

struct async_writer_status {
    size_t waiting_bytes;
    double behind_s; /* the age of the oldest queued byte */
    int cause;       /* the errno of the last write, or 0 */
};

/* Takes ownership of the descriptor. If no thread can start, returns NULL and leaves it open. */
struct async_writer *async_writer_open(const char *path, int fd);
/* Returns false, and queues nothing, if the queue would exceed ASYNC_WRITER_MAX_BYTES. */
bool async_writer_put(struct async_writer *writer, const void *bytes, size_t size);
/* Queues a switch to the next piece. If it returns true, it has taken over the switch's bytes. */
bool async_writer_switch(struct async_writer *writer, const struct piece_switch *change);
struct async_writer_status async_writer_status(struct async_writer *writer);
/* Drains the queue as long as writes make progress. Any remainder is saved under TMPDIR, and the
 * error says how to append it. */
bool async_writer_close(struct async_writer *writer, struct error *error);
