/* Carries readings from the sampler's threads to the one that writes, which may block, and hands
 * them over in order of time. A driver's buffer arrives up to half a second late, so order costs
 * that much delay. */
#pragma once

#include "sensor/sampler.h"

struct sample_listener {
    /* The value is NO_VALUE where a gap begins. */
    void (*sample)(void *context, size_t sensor, enum channel channel, struct sample sample);
    /* The poll of this deadline began at `t_ns`, and its samples have been given. */
    void (*poll)(void *context, int64_t number, int64_t t_ns);
    void *context;
};

struct sample_queue *sample_queue_create(void);
struct sampler_client sample_queue_client(struct sample_queue *queue);
/* Hands over what came before `until_ns`. */
void sample_queue_drain(struct sample_queue *queue, int64_t until_ns,
                        const struct sample_listener *listener);
void sample_queue_free(struct sample_queue *queue);
