/* One probed process, as the recorder sees it: its rings, from the hello to the process's end. */
#pragma once

#include <sys/types.h>

#include "record/ingest/message.h"

struct ring_reader {
    struct ring ring;
    uint32_t thread; /* whose marks it carries now */
    uint64_t reported_losses, reported_lost_calls;
};

struct traced_process {
    uint32_t process;
    pid_t pid;
    VEC(struct ring_reader) readers; /* the process's own, and then its threads' */
    bool corrupt, ended;
    int64_t last_event_ns;
};

void traced_process_open(struct traced_process *traced, const struct hello *hello,
                         struct message_sink *sink);
/* Writes down what the rings hold. Returns the largest share of a ring that it took up. */
double traced_process_drain(struct traced_process *traced, struct message_sink *sink);
/* Drains it a last time, and writes how complete its trace is. */
void traced_process_close(struct traced_process *traced, struct message_sink *sink);
