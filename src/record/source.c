#include "record/source.h"

#include "base/clock.h"
#include "record/letter.h"

void source_open(struct source *source, const struct hello *hello, struct source_context *context)
{
    struct hello copy = *hello;
    copy.process_name[sizeof copy.process_name - 1] = '\0';
    source->last_event_ns = CLAMP(hello->t_ns, 0, clock_now_ns());
    WRITE_METADATA(context, METADATA_PROCESS,
                   .process = {source->last_event_ns, source->process, source->pid,
                               copy.process_name, hello->rank >= 0, MAX(hello->rank, RANK_NONE)});
}

/* Returns false when there is nothing more. */
static bool take_message(struct source *source, struct inbox *inbox, struct source_context *context)
{
    struct letter letter = {source, inbox, context};
    enum ring_status status = ring_read(&inbox->ring, &letter.type, context->message, &letter.size);
    if (status == RING_EMPTY)
        return false;
    if (status == RING_MESSAGE && letter_file(&letter))
        return true;
    source->corrupt = true;
    WRITE_METADATA(
        context, METADATA_TRACING,
        .tracing = {source->last_event_ns, source->process, false,
                    "the program overwrote the probe's memory; check it for stray writes"});
    return false;
}

/* Events are dropped only while the ring is full, so after those that it held. */
static void report_losses(struct source *source, struct inbox *inbox,
                          struct source_context *context)
{
    uint64_t lost = atomic_load(&inbox->ring.shared->lost_events);
    int64_t until_ns = atomic_load(&inbox->ring.shared->lost_until_ns);
    if (lost <= inbox->reported_losses)
        return;
    bool of_marks = inbox != source->inboxes.items;
    until_ns = CLAMP(until_ns, of_marks ? 0 : source->last_event_ns, clock_now_ns());
    WRITE_METADATA(context, METADATA_LOSS,
                   .loss = {of_marks ? until_ns : MIN(source->last_event_ns, until_ns),
                            source->process, until_ns, (int64_t)(lost - inbox->reported_losses),
                            "the recorder fell behind; give it a free core and a faster disk",
                            of_marks});
    inbox->reported_losses = lost;
}

static void report_lost_calls(const struct source *source, struct inbox *inbox,
                              struct source_context *context)
{
    uint64_t lost = atomic_load(&inbox->ring.shared->lost_calls);
    if (lost <= inbox->reported_lost_calls)
        return;
    WRITE_METADATA(context, METADATA_LOST_CALLS,
                   .lost_calls = {clock_now_ns(), source->process,
                                  (int64_t)(lost - inbox->reported_lost_calls)});
    inbox->reported_lost_calls = lost;
}

double source_drain(struct source *source, struct source_context *context)
{
    double fullest = 0;
    VEC_EACH (inbox, &source->inboxes) {
        const struct ring *ring = &inbox->ring;
        uint64_t began = ring->position;
        while (!source->corrupt && ring->position - began < ring->capacity &&
               take_message(source, inbox, context)) {
        }
        if (!source->corrupt) {
            report_losses(source, inbox, context);
            report_lost_calls(source, inbox, context);
        }
        fullest = MAX(fullest, (double)(ring->position - began) / (double)ring->capacity);
    }
    return fullest;
}

void source_close(struct source *source, struct source_context *context)
{
    const struct ring_shared *shared = source->inboxes.items[0].ring.shared;
    bool finished = atomic_load(&shared->finished);
    int64_t complete_until_ns = atomic_load(&shared->complete_until_ns);
    source_drain(source, context);
    int64_t now_ns = clock_now_ns();
    WRITE_METADATA(
        context, METADATA_EXIT,
        .exit = {now_ns, source->process,
                 finished || source->corrupt ? now_ns : CLAMP(complete_until_ns, 0, now_ns)});
    VEC_EACH (inbox, &source->inboxes)
        ring_close(&inbox->ring);
    VEC_FREE(&source->inboxes);
}
