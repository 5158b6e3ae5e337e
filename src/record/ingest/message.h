/* Validates one message from a probe, and writes it to the recording. */
#pragma once

#include "base/intern.h"
#include "trace/ipc/messages.h"
#include "trace/ipc/ring.h"
#include "trace/writer.h"

#define WRITE_METADATA(sink, ...)                                                                  \
    writer_add_metadata((sink)->writer, &(struct metadata){__VA_ARGS__})

/* Shared by all the processes of one recorder. */
struct message_sink {
    struct writer *writer;
    struct intern name_hashes;
    string_vec names; /* by the ID of their hash */
    _Alignas(8) char message[RING_MAX_MESSAGE_BYTES + 1];
};

struct message {
    struct message_sink *sink; /* which holds its bytes */
    uint32_t process;
    uint32_t *thread;       /* the ring's current thread, which a MARK_THREAD changes */
    int64_t *last_event_ns; /* of the process, which an activity advances */
    uint32_t type;
    size_t size;
};

/* Returns false for a message that no probe can have written. */
bool message_record(const struct message *received);
