/* Decides when a recorder's processes are traced, from its options and from `ergtrace control`. */
#pragma once

#include "record/control/mailbox.h"
#include "record/ingest/probe_server.h"
#include "record/options.h"

enum control_step {
    STEP_IDLE,
    STEP_AWAIT_PROBES,
    STEP_AWAIT_READINGS,
    STEP_AWAIT_DISK,
};

struct controller {
    const struct record_options *options;
    struct probe_server *server;
    struct writer *writer;
    struct mailbox *mailbox;
    int64_t start_ns;
    enum control_mode mode;
    struct span commanded; /* the stretch of CONTROL_ON */
    int64_t switch_id;
    bool is_off;                 /* as last recorded */
    int64_t served_ns, until_ns; /* of the last round, and of its stretch */
    int marker_fd;               /* see TRACING_ON_SUFFIX; or -1 */
    bool marks_on;

    enum control_step step; /* of the command in progress */
    uint32_t request;
    int64_t flush_wait_ns, due_ns;
    struct control_reply reply;
};

/* `path` is that of the recorder's file. */
void controller_open(struct controller *controller, const struct record_options *options,
                     struct probe_server *server, const char *path,
                     const struct job_identity *identity);
/* Call it just before the program starts. */
void controller_start(struct controller *controller, struct writer *writer, int64_t start_ns);
/* Call it after each probe_server_serve(). Returns true if the writer is to be flushed now. */
bool controller_serve(struct controller *controller);
void controller_close(struct controller *controller);
