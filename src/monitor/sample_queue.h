/* Queues samples from the sampler's threads for the writing thread, which may block, and sorts them
 * by time. A driver's buffer arrives up to half a second late, so sorting adds that much delay. */
#pragma once

#include "monitor/processes/usage_queue.h"
#include "sensor/sampler.h"

struct sample_listener {
    /* The value is NO_VALUE where a gap begins. */
    void (*sample)(void *context, size_t sensor, enum channel channel, struct sample sample);
    /* Poll `number` began at `t_ns`, and all its samples have been delivered. */
    void (*poll)(void *context, int64_t number, int64_t t_ns);
    void *context;
};

/* Readings of the GPUs' use go to `usage`. If it is NULL, none are taken. */
struct sample_queue *sample_queue_create(struct usage_queue *usage);
struct sampler_client sample_queue_client(struct sample_queue *queue);
/* Delivers the events up to `until_ns`. */
void sample_queue_drain(struct sample_queue *queue, int64_t until_ns,
                        const struct sample_listener *listener);
void sample_queue_free(struct sample_queue *queue);
