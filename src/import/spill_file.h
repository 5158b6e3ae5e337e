/* Buffers fixed-size records in a temporary file, so that a log of any length is imported in little
 * memory. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "base/error.h"
#include "base/vec.h"

struct spill_extent {
    uint64_t first, count;
};

/* One source's records, which are interleaved in the file with those of others. */
struct spill_stream {
    VEC(struct spill_extent) extents;
    uint64_t count;
};

struct spill_file {
    FILE *file;
    size_t record_bytes;
    uint64_t count;
};

bool spill_open(struct spill_file *spill, size_t record_bytes, struct error *error);
void spill_add(struct spill_file *spill, struct spill_stream *stream, const void *record);
/* Reads a stream's records in the order added. No more may be added afterwards. */
bool spill_read(struct spill_file *spill, const struct spill_stream *stream,
                void (*on_record)(void *context, const void *record), void *context,
                struct error *error);
void spill_close(struct spill_file *spill);
