/* The probe's line to the recorder. Any thread may send. Senders wait for each other, never for the
 * recorder, so the launch path does not send here: it has the lanes of lane.h. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "trace/ipc/messages.h"
#include "trace/ipc/ring.h"

/* Opens it, unless it is open. Returns false when no recorder listens: the probe should then do
 * nothing at all. A forked child begins without one. */
bool connection_open(void);
/* Hands the recorder a further ring of at most this size. */
bool connection_add_ring(struct ring *ring, size_t bytes);
/* Asks the recorder to drain now. Safe in a signal handler. */
void connection_request_drain(void);

/* Fills in the message's name hash. What does not fit in the ring is counted as lost. */
void connection_send_activity(const char *name, struct activity_message *message);
/* These wait in a short queue while the ring is full. */
void connection_send(enum message_type type, const void *body, size_t size, const char *text);
void connection_send_tracing(bool on, int64_t t_ns, const char *reason);
PRINTF_LIKE(1) void connection_send_note(const char *format, ...);
/* This one waits a while for room. */
void connection_send_code(uint64_t code, const char *bytes, size_t size);

/* What can keep device work from the recorder for a while. */
enum holder {
    HOLDER_CUPTI,
    HOLDER_COMMANDS, /* of device/commands.h */
    HOLDER_COUNT
};

/* From now on it may hold events. */
void connection_mark_unfinished(enum holder holder);
/* It holds no event from before this time. */
void connection_mark_complete_until(enum holder holder, int64_t t_ns);
/* It holds none at all, and there will be no more. */
void connection_mark_finished(enum holder holder);
