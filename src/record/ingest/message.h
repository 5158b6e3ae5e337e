/* One message from a probe, on its way into the recording. */
#pragma once

#include "record/ingest/traced_process.h"

#define WRITE_METADATA(context, ...)                                                               \
    writer_add_metadata((context)->writer, &(struct metadata){__VA_ARGS__})

struct message {
    struct traced_process *traced;
    struct ring_reader *reader;
    struct message_sink *context; /* which holds its bytes */
    uint32_t type;
    size_t size;
};

/* Returns false for one that no probe can have written. */
bool message_record(const struct message *envelope);
