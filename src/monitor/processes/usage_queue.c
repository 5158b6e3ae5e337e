#include "monitor/processes/usage_queue.h"

#include <pthread.h>

#define MAX_QUEUED 4096 /* past this, readings are dropped, and their energy is unassigned */

struct queued {
    size_t sensor;
    struct usage_reading reading;
};

typedef VEC(struct process_identity) identity_vec;

struct usage_queue {
    VEC(identity_vec) known; /* by sensor, from its last reading; only the sampler uses it */
    pthread_mutex_t lock;
    VEC(struct queued) readings; /* under the lock */
};

struct usage_queue *usage_queue_create(void)
{
    struct usage_queue *queue = new_array(1, sizeof *queue);
    pthread_mutex_init(&queue->lock, NULL);
    return queue;
}

static const struct process_identity *find(const identity_vec *identities, pid_t pid)
{
    VEC_EACH (identity, identities)
        if (identity->pid == pid)
            return identity;
    return NULL;
}

void usage_queue_push(struct usage_queue *queue, size_t sensor, const struct gpu_usage *usage)
{
    struct usage_reading reading = {usage->t_ns, usage->has_list, usage->has_utilization,
                                    usage->utilization};
    VEC_EXTEND(&queue->known, sensor + 1);
    identity_vec *known = &queue->known.items[sensor];
    VEC_EACH (use, &usage->processes)
        VEC_PUSH(&reading.processes,
                 (struct process_reading){process_identify(use->pid, find(known, use->pid)),
                                          use->listed, use->utilization});
    known->count = 0;
    VEC_EACH (process, &reading.processes)
        VEC_PUSH(known, process->identity);

    pthread_mutex_lock(&queue->lock);
    if (queue->readings.count < MAX_QUEUED)
        VEC_PUSH(&queue->readings, (struct queued){sensor, reading});
    else
        VEC_FREE(&reading.processes);
    pthread_mutex_unlock(&queue->lock);
}

bool usage_queue_next(struct usage_queue *queue, int64_t until_ns, size_t *sensor,
                      struct usage_reading *reading)
{
    pthread_mutex_lock(&queue->lock);
    bool found = queue->readings.count && queue->readings.items[0].reading.t_ns <= until_ns;
    if (found) {
        *sensor = queue->readings.items[0].sensor;
        *reading = queue->readings.items[0].reading;
        VEC_DROP_FRONT(&queue->readings, 1);
    }
    pthread_mutex_unlock(&queue->lock);
    return found;
}

void usage_queue_free(struct usage_queue *queue)
{
    VEC_EACH (queued, &queue->readings)
        VEC_FREE(&queued->reading.processes);
    VEC_EACH (known, &queue->known)
        VEC_FREE(known);
    VEC_FREE(&queue->readings);
    VEC_FREE(&queue->known);
    free(queue);
}
