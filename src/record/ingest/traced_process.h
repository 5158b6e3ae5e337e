/* The recorder's view of one traced process: its rings, from its hello to its exit. */
#pragma once

#include <sys/types.h>

#include "base/span.h"
#include "record/ingest/message.h"

struct ring_reader {
    struct ring ring;
    uint32_t thread; /* whose marks it carries now */
    struct name_window window;
    uint64_t reported_losses, reported_lost_calls;
};

struct traced_process {
    uint32_t process;
    pid_t pid;
    VEC(struct ring_reader) readers; /* the process's own, and then its threads' */
    bool corrupt, ended, in_stretch;
    int64_t last_event_ns;
};

void traced_process_open(struct traced_process *traced, const struct hello *hello,
                         struct message_sink *sink);
/* Records what the rings hold. Returns the largest fraction of a ring that was in use. */
double traced_process_drain(struct traced_process *traced, struct message_sink *sink);
/* Tells the probe of the current, last or next stretch of tracing, and records when one ends. */
void traced_process_set_stretch(struct traced_process *traced, struct span stretch,
                                struct message_sink *sink);
/* Asks the probe to confirm that it follows that stretch. Returns whether it has. */
bool traced_process_ask(struct traced_process *traced, uint32_t request, int64_t flush_wait_ns);
/* Why the process cannot be traced, as a new string; or NULL. */
char *traced_process_failure(const struct traced_process *traced);
/* Drains the rings a last time, and records how complete the trace is. */
void traced_process_close(struct traced_process *traced, struct message_sink *sink);
