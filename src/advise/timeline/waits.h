/* Finds why a GPU was idle in each gap between its launches. */
#pragma once

#include "advise/timeline/event.h"

enum wait_cause {
    WAIT_LAUNCHES, /* the host launches kernels more slowly than the GPU runs them */
    WAIT_SYNC,     /* the host was ahead, and lost its lead by waiting for the GPU */
    WAIT_DATA,     /* the host prepared data, which it then copied to the GPU */
    WAIT_HOST,     /* other host code */
    WAIT_PAUSE,    /* the program had no work for the GPU */
    WAIT_WARM_UP,  /* a kernel was compiled or loaded */
    WAIT_CAUSE_COUNT
};

struct waits {
    struct wait_sums {
        double count;
        struct blame blame;   /* its `seconds` are the total */
        struct blame sampled; /* the host's CPU samples in that time */
    } by_cause[WAIT_CAUSE_COUNT];
    double queued_s;  /* the gaps before launches that the GPU already had */
    double tracing_s; /* about how much host time went into tracing */
};

#define WAIT_SIZE_CLASSES 64

/* One GPU's state. Zeroed, it has seen no launch. */
struct wait_tracker {
    span_vec unknown; /* sorted times in which gaps say nothing of the program */
    int64_t busy_until_ns;
    int64_t run_ns;  /* for how long launches have followed each other without a wait */
    int64_t lead_ns; /* what is left of the lead that the host lost at its last synchronisation */
    struct host_place sync_place;
    /* How many batches were uploaded after a wait of at least 2^i ns. */
    double batches_after[WAIT_SIZE_CLASSES];
    /* The wait in progress. Uploads do not end it, since a batch is often several copies. */
    int64_t waited_ns, counted_until_ns;
    bool has_uploaded;
    uint64_t uploaded_bytes;
    uint32_t region;
    bool is_compiling, has_compiled;
    gpu_event_vec host_events; /* their spans are the idle time that each accounts for */
};

void wait_tracker_add(struct wait_tracker *tracker, struct waits *waits,
                      const struct gpu_event *event);
/* `held` is the time in which the program held the GPU. */
void wait_tracker_end(struct wait_tracker *tracker, struct waits *waits, struct span held);
void waits_free(struct waits *waits);
