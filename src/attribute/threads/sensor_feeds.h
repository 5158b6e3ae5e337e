/* Fits a host's sensors in parallel, while the calling thread reads on.
 *
 * The caller collects each sensor's input in a batch. A batch ends where the stream advances, and
 * any thread may then feed it to the sensor's estimator, clock tracker and idle attribution. Those
 * threads write to nothing shared: their results go back with the batch, and the caller applies
 * them in the order of the batches. So no result depends on the number of threads. */
#pragma once

#include "attribute/sensor_estimator.h"
#include "attribute/threads/task_pool.h"

struct fed_sample {
    struct sample_event event;
    bool is_fill; /* only the event's reading is set */
};

struct fed_launch {
    struct clock_launch ran; /* for the clock tracker */
    struct payer payer;
    uint32_t shape;
};

struct fed_change {
    struct presence_change event;
    enum sharer_kind kind;
    bool of_untraced;
};

/* Between two advances, the order of events of different kinds does not matter. */
struct sensor_input {
    VEC(struct fed_sample) samples;
    VEC(struct fed_launch) launches;
    VEC(struct fed_change) changes;
};

struct sensor_feeds {
    struct analysis *analysis;
    const struct origin_tree *origins;
    struct sensor_fit *fits;
    VEC(struct sensor_input) inputs; /* by sensor: what the caller has collected */
    VEC(struct sensor_feed {
        bool is_used_gpu;
        int64_t sent_until_ns;
        size_t sent_origins;
        struct origin_tree origins; /* the estimator's own copy, since the caller's grows */
    }) feeds;
    struct task_pool *pool;
    _Atomic bool gave_up;
};

/* The fits must be open. Neither they nor the struct may move afterwards. */
void sensor_feeds_open(struct sensor_feeds *feeds, struct analysis *analysis,
                       const struct host_info *info, struct sensor_fit *fits,
                       const struct origin_tree *origins);
/* Hands over the inputs. Returns false once the deadline has passed. */
bool sensor_feeds_advance(struct sensor_feeds *feeds, int64_t complete_until_ns);
/* Solves each fit if the input `is_whole`, and waits for the threads. Returns whether all fits were
 * solved. */
bool sensor_feeds_close(struct sensor_feeds *feeds, bool is_whole);
