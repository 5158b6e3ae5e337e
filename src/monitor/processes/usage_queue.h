/* Identifies the processes in each of the sampler's readings of a GPU's use, while they still run,
 * and queues the readings for the monitor's main thread. */
#pragma once

#include "monitor/processes/estimate/ledger.h"
#include "sensor/sensor.h"

struct usage_queue *usage_queue_create(void);
/* On the sampler's thread. */
void usage_queue_push(struct usage_queue *queue, size_t sensor, const struct gpu_usage *usage);
/* Takes the oldest reading, if it is from `until_ns` or before. The caller frees its processes. */
bool usage_queue_next(struct usage_queue *queue, int64_t until_ns, size_t *sensor,
                      struct usage_reading *reading);
void usage_queue_free(struct usage_queue *queue);
