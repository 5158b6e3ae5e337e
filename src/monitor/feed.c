#include "monitor/feed.h"

#include <pthread.h>

#define MAX_QUEUED (1 << 20) /* beyond which a stalled output loses rows, and counts them */

struct event {
    struct sample sample; /* of a poll: its time and its number */
    uint32_t sensor;
    enum channel channel; /* CHANNEL_COUNT for a poll */
};

typedef VEC(struct event) event_vec;

struct feed {
    pthread_mutex_t lock;
    event_vec arrived; /* under the lock */
    event_vec polled, buffered;
};

static void push(struct feed *feed, struct event event)
{
    pthread_mutex_lock(&feed->lock);
    if (feed->arrived.count < MAX_QUEUED)
        VEC_PUSH(&feed->arrived, event);
    pthread_mutex_unlock(&feed->lock);
}

static void push_sample(void *feed, size_t sensor, enum channel channel, struct sample sample)
{
    push(feed, (struct event){sample, (uint32_t)sensor, channel});
}

static void push_gap(void *feed, size_t sensor, enum channel channel)
{
    if (channel != CHANNEL_BUFFERED_MW)
        push_sample(feed, sensor, channel, (struct sample){clock_now_ns(), NO_VALUE});
}

static void push_poll(void *feed, int64_t number, int64_t began_ns)
{
    push(feed, (struct event){{began_ns, number}, 0, CHANNEL_COUNT});
}

struct feed *feed_create(void)
{
    struct feed *feed = new_array(1, sizeof *feed);
    pthread_mutex_init(&feed->lock, NULL);
    return feed;
}

struct sampler_client feed_client(struct feed *feed)
{
    return (struct sampler_client){
        .sample = push_sample, .gap = push_gap, .polled = push_poll, .context = feed};
}

static void collect(struct feed *feed)
{
    pthread_mutex_lock(&feed->lock);
    event_vec arrived = feed->arrived;
    feed->arrived = (event_vec){0};
    pthread_mutex_unlock(&feed->lock);
    VEC_EACH (event, &arrived) {
        event_vec *queue = event->channel == CHANNEL_BUFFERED_MW ? &feed->buffered : &feed->polled;
        VEC_PUSH(queue, *event);
    }
    VEC_FREE(&arrived);
    VEC_SORT(&feed->buffered, sample_compare);
}

static void hand_over(const struct event *event, const struct feed_listener *listener)
{
    if (event->channel == CHANNEL_COUNT)
        listener->poll(listener->context, event->sample.value, event->sample.t_ns);
    else
        listener->sample(listener->context, event->sensor, event->channel, event->sample);
}

void feed_drain(struct feed *feed, int64_t until_ns, const struct feed_listener *listener)
{
    collect(feed);
    size_t polled = 0, buffered = 0;
    for (; polled < feed->polled.count; polled++) {
        const struct event *event = &feed->polled.items[polled];
        if (event->sample.t_ns > until_ns)
            break;
        while (event->channel == CHANNEL_COUNT && buffered < feed->buffered.count &&
               feed->buffered.items[buffered].sample.t_ns <= event->sample.t_ns)
            hand_over(&feed->buffered.items[buffered++], listener);
        hand_over(event, listener);
    }
    while (until_ns == TIME_MAX_NS && buffered < feed->buffered.count)
        hand_over(&feed->buffered.items[buffered++], listener);
    VEC_DROP_FRONT(&feed->polled, polled);
    VEC_DROP_FRONT(&feed->buffered, buffered);
}

void feed_free(struct feed *feed)
{
    VEC_FREE(&feed->arrived);
    VEC_FREE(&feed->polled);
    VEC_FREE(&feed->buffered);
    free(feed);
}
