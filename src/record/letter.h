/* One message from a probe, on its way into the recording. */
#pragma once

#include "record/source.h"

#define WRITE_METADATA(context, ...)                                                               \
    writer_add_metadata((context)->writer, &(struct metadata){__VA_ARGS__})

struct letter {
    struct source *source;
    struct inbox *inbox;
    struct source_context *context; /* which holds its bytes */
    uint32_t type;
    size_t size;
};

/* Returns false for one that no probe can have written. */
bool letter_file(const struct letter *letter);
