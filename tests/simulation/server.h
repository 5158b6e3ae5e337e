/* A simulated inference server and its recorder, which write a recording through the real writer, a
 * step at a time and faster than real time. Until it is closed, readers see a running recording.
 *
 * Its engine runs steps for the requests in flight, inside regions with ever new names. A front end
 * holds a task region for each request, a worker's marks reach the recorder late, and short-lived
 * processes come and go. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "trace/pieces/rotator.h"

#define SERVER_KERNELS 8 /* named "k" and their number */
#define SERVER_IDLE_W 100.0
#define SERVER_BEGIN_NS INT64_C(1000000000000)

/* It runs 20 steps and gets 2 requests a second. Zero gives 200 launches and 50 readings. */
struct server_config {
    uint64_t seed;
    double launches_per_s, readings_per_s;
    double queue_s;   /* from a launch's mark to its start */
    double request_s; /* the longest request; 4 by default */
    bool no_requests; /* writes no marks of requests */
    bool is_async;    /* writes on a background thread, as `record` does */
    struct rotation rotation;
    int64_t rank, ranks; /* in a job, if `ranks` is set */
};

/* Of all that has been written. */
struct server_truth {
    int64_t launches, requests;
};

struct server *server_open(struct server_config config, const char *folder);
/* Runs for this long. The recorder flushes every 0.9 s, and at the end. */
struct server_truth server_run(struct server *server, double seconds);
/* Without `finishes`, the recorder seems to have been killed. */
void server_close(struct server *server, bool finishes);
/* All three, in a new scratch folder, whose path it returns. `truth` may be NULL. */
char *server_record(struct server_config config, double seconds, bool finishes,
                    struct server_truth *truth);
