#include "monitor/sample_queue.h"

#include <pthread.h>

#define MAX_QUEUED (1 << 20) /* past this, rows are dropped and counted as missed */

struct event {
    struct sample sample; /* for a poll: its start time and its number */
    uint32_t sensor;
    enum channel channel; /* CHANNEL_COUNT for a poll */
};

typedef VEC(struct event) event_vec;

struct sample_queue {
    pthread_mutex_t lock;
    event_vec arrived; /* under the lock */
    event_vec polled, buffered;
    struct usage_queue *usage;
};

static void push(struct sample_queue *queue, struct event event)
{
    pthread_mutex_lock(&queue->lock);
    if (queue->arrived.count < MAX_QUEUED)
        VEC_PUSH(&queue->arrived, event);
    pthread_mutex_unlock(&queue->lock);
}

static void push_sample(void *queue, size_t sensor, enum channel channel, struct sample sample)
{
    push(queue, (struct event){sample, (uint32_t)sensor, channel});
}

static void push_gap(void *queue, size_t sensor, enum channel channel)
{
    if (channel != CHANNEL_BUFFERED_MW)
        push_sample(queue, sensor, channel, (struct sample){clock_now_ns(), NO_VALUE});
}

static void push_poll(void *queue, int64_t number, int64_t began_ns)
{
    push(queue, (struct event){{began_ns, number}, 0, CHANNEL_COUNT});
}

static void push_usage(void *context, size_t sensor, const struct gpu_usage *usage)
{
    const struct sample_queue *queue = context;
    usage_queue_push(queue->usage, sensor, usage);
}

struct sample_queue *sample_queue_create(struct usage_queue *usage)
{
    struct sample_queue *queue = new_array(1, sizeof *queue);
    pthread_mutex_init(&queue->lock, NULL);
    queue->usage = usage;
    return queue;
}

struct sampler_client sample_queue_client(struct sample_queue *queue)
{
    return (struct sampler_client){.sample = push_sample,
                                   .gap = push_gap,
                                   .usage = queue->usage ? push_usage : NULL,
                                   .polled = push_poll,
                                   .context = queue};
}

static void collect(struct sample_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    event_vec arrived = queue->arrived;
    queue->arrived = (event_vec){0};
    pthread_mutex_unlock(&queue->lock);
    VEC_EACH (event, &arrived) {
        event_vec *target =
            event->channel == CHANNEL_BUFFERED_MW ? &queue->buffered : &queue->polled;
        VEC_PUSH(target, *event);
    }
    VEC_FREE(&arrived);
    VEC_SORT(&queue->buffered, sample_compare);
}

static void deliver(const struct event *event, const struct sample_listener *listener)
{
    if (event->channel == CHANNEL_COUNT)
        listener->poll(listener->context, event->sample.value, event->sample.t_ns);
    else
        listener->sample(listener->context, event->sensor, event->channel, event->sample);
}

void sample_queue_drain(struct sample_queue *queue, int64_t until_ns,
                        const struct sample_listener *listener)
{
    collect(queue);
    size_t polled = 0, buffered = 0;
    for (; polled < queue->polled.count; polled++) {
        const struct event *event = &queue->polled.items[polled];
        if (event->sample.t_ns > until_ns)
            break;
        while (event->channel == CHANNEL_COUNT && buffered < queue->buffered.count &&
               queue->buffered.items[buffered].sample.t_ns <= event->sample.t_ns)
            deliver(&queue->buffered.items[buffered++], listener);
        deliver(event, listener);
    }
    while (until_ns == TIME_MAX_NS && buffered < queue->buffered.count)
        deliver(&queue->buffered.items[buffered++], listener);
    VEC_DROP_FRONT(&queue->polled, polled);
    VEC_DROP_FRONT(&queue->buffered, buffered);
}

void sample_queue_free(struct sample_queue *queue)
{
    VEC_FREE(&queue->arrived);
    VEC_FREE(&queue->polled);
    VEC_FREE(&queue->buffered);
    free(queue);
}
