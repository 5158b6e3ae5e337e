/* Accepts connections from the probes of the program and its descendants, and drains their
 * rings. */
#pragma once

#include "record/ingest/traced_process.h"

struct probe_server {
    int socket_fd;   /* readable when a probe has sent a hello */
    int listener_fd; /* lets a probe check which user owns the socket */
    char socket_name[64];
    VEC(struct traced_process) processes; /* those still running */
    uint32_t process_count;
    bool every_process_connects; /* and most send almost nothing, so rings are not prefaulted */
    bool has_refused;
    struct message_sink *sink;
};

bool probe_server_open(struct probe_server *server, struct error *error);
/* Accepts new probes, drains all rings, and closes the processes that have ended. Returns the
 * largest fraction of a ring that was in use. */
double probe_server_serve(struct probe_server *server, struct writer *writer);
/* Closes the remaining processes. Those that had not flushed are recorded as incomplete. */
void probe_server_finish(struct probe_server *server);
/* Only after the writer is closed, since that refers to the names held here. */
void probe_server_free(struct probe_server *server);
