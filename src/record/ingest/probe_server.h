/* Where the probes of the program and of all its descendants call in. */
#pragma once

#include "record/ingest/traced_process.h"

struct probe_server {
    int socket_fd;   /* readable when a probe is calling */
    int listener_fd; /* by which a probe makes sure of whom it calls */
    char socket_name[64];
    VEC(struct traced_process) processes; /* the living */
    uint32_t process_count;
    bool every_process_connects; /* and most of them say next to nothing */
    bool has_refused;
    struct message_sink *sink;
};

bool probe_server_open(struct probe_server *server, struct error *error);
/* Takes in new probes, drains all, and closes those whose process has ended. Returns the largest
 * share of a ring that was in use. */
double probe_server_serve(struct probe_server *server, struct writer *writer);
/* Closes the sources that are left, as incomplete unless they had finished. */
void probe_server_finish(struct probe_server *server);
/* Only after the writer is closed, since that refers to the names held here. */
void probe_server_free(struct probe_server *server);
