/* How the recorder switches a process's tracing. The struct is in the process's ring. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/* A process needs the state before the recorder has mapped its ring. So once the environment no
 * longer gives that, the recorder listens at its socket's name plus one of these. */
#define TRACING_ON_SUFFIX ".on"
#define TRACING_OFF_SUFFIX ".off"

/* The current, last or next stretch of tracing. Write `from_ns` first, and read it last. */
struct shared_stretch {
    _Atomic int64_t from_ns, until_ns;
};

struct probe_control {
    /* From the recorder, which writes `request` last. */
    struct shared_stretch stretch;
    _Atomic int64_t flush_wait_ns; /* how long a confirmation may wait for running launches */
    _Atomic uint32_t request;

    /* From the probe. */
    _Atomic uint32_t confirmed; /* the last request that every back end has carried out */
    char failure[512];          /* why the process cannot be traced, or empty */
};
