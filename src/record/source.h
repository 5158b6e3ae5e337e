/* One probed process, as the recorder sees it: its rings, from the hello to the process's end. */
#pragma once

#include <sys/types.h>

#include "base/intern.h"
#include "trace/ipc/messages.h"
#include "trace/ipc/ring.h"
#include "trace/writer.h"

/* What all the sources of one recorder share. */
struct source_context {
    struct writer *writer;
    struct intern name_hashes;
    string_vec names; /* by the ID of their hash */
    _Alignas(8) char message[RING_MAX_MESSAGE_BYTES + 1];
};

struct inbox {
    struct ring ring;
    uint32_t thread; /* whose marks it carries now */
    uint64_t reported_losses, reported_lost_calls;
};

struct source {
    uint32_t process;
    pid_t pid;
    VEC(struct inbox) inboxes; /* the process's own, and then its threads' */
    bool corrupt, ended;
    int64_t last_event_ns;
};

void source_open(struct source *source, const struct hello *hello, struct source_context *context);
/* Writes down what the rings hold. Returns the largest share of a ring that it took up. */
double source_drain(struct source *source, struct source_context *context);
/* Drains it a last time, and writes how complete its trace is. */
void source_close(struct source *source, struct source_context *context);
