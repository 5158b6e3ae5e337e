#include "probe/device/late_start.h"

#include "base/clock.h"
#include "base/memory.h"
#include "probe/connection.h"

/* A stream that first appears later than this is taken to have been idle, not behind. */
#define MAX_BACKLOG_NS NS_PER_S

void late_start_begin(struct late_start *start)
{
    late_start_announce(start, TIME_MAX_NS);
    pthread_mutex_lock(&start->lock);
    start->first_ns = start->last_ns = 0;
    start->until_ns = TIME_MAX_NS;
    memset(start->streams, 0, sizeof start->streams);
    start->pending = true;
    pthread_mutex_unlock(&start->lock);
}

void late_start_add(struct late_start *start, const struct activity_message *launch)
{
    const struct activity *activity = &launch->activity;
    if (!start->pending || !activity->end_ns)
        return;
    uint32_t slot = launch->config.stream + 131 * launch->config.device;
    uint64_t *word = &start->streams[slot / 64 % COUNT_OF(start->streams)];
    uint64_t bit = UINT64_C(1) << slot % 64;
    pthread_mutex_lock(&start->lock);
    if (!start->first_ns)
        start->first_ns = activity->end_ns;
    if (!(*word & bit) && activity->start_ns < start->first_ns + MAX_BACKLOG_NS)
        start->last_ns = MAX(start->last_ns, activity->end_ns);
    *word |= bit;
    pthread_mutex_unlock(&start->lock);
}

void late_start_limit(struct late_start *start, int64_t until_ns)
{
    pthread_mutex_lock(&start->lock);
    start->until_ns = until_ns;
    pthread_mutex_unlock(&start->lock);
}

int64_t late_start_cut(struct late_start *start, int64_t until_ns)
{
    pthread_mutex_lock(&start->lock);
    start->until_ns = MIN(start->until_ns, until_ns);
    until_ns = start->pending ? until_ns : MAX(until_ns, start->last_ns + 1);
    pthread_mutex_unlock(&start->lock);
    return until_ns;
}

int64_t late_start_announce(struct late_start *start, int64_t sent_until_ns)
{
    if (!start->pending)
        return sent_until_ns;
    pthread_mutex_lock(&start->lock);
    if (start->first_ns && sent_until_ns < start->first_ns + MAX_BACKLOG_NS) {
        sent_until_ns = MIN(sent_until_ns, start->first_ns);
    } else if (start->first_ns && start->pending) {
        start->pending = false;
        if (start->last_ns < start->until_ns)
            connection_send_tracing(true, start->last_ns, "");
    }
    pthread_mutex_unlock(&start->lock);
    return sent_until_ns;
}
