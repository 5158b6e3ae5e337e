#include "record/ingest/traced_process.h"

#include "base/clock.h"
#include "base/os/debug_log.h"

void traced_process_open(struct traced_process *traced, const struct hello *hello,
                         struct message_sink *sink)
{
    struct hello copy = *hello;
    copy.process_name[sizeof copy.process_name - 1] = '\0';
    traced->last_event_ns = CLAMP(hello->t_ns, 0, clock_now_ns());
    WRITE_METADATA(sink, METADATA_PROCESS,
                   .process = {traced->last_event_ns, traced->process, traced->pid,
                               copy.process_name, hello->rank >= 0, MAX(hello->rank, RANK_NONE)});
}

/* Returns false when there is nothing more. */
static bool read_message(struct traced_process *traced, struct ring_reader *reader,
                         struct message_sink *sink)
{
    /* Kernels' names are kept for good: there are only as many as the program has compiled, and
     * --replay refers to one long after it was sent. */
    struct message message = {sink, traced->process, &reader->thread, &traced->last_event_ns,
                              reader == traced->readers.items ? NULL : &reader->window};
    enum ring_status status = ring_read(&reader->ring, &message.type, sink->message, &message.size);
    if (status == RING_EMPTY)
        return false;
    if (status == RING_MESSAGE && message_record(&message))
        return true;
    DEBUG_LOG("recorder", "process %d: its ring is corrupt, and is no longer read", traced->pid);
    traced->corrupt = true;
    WRITE_METADATA(
        sink, METADATA_TRACING,
        .tracing = {traced->last_event_ns, traced->process, false,
                    "the program overwrote the probe's memory; check it for stray writes"});
    return false;
}

/* Events are dropped only while the ring is full, so the loss begins after the last event that it
 * held. */
static void report_losses(struct traced_process *traced, struct ring_reader *reader,
                          struct message_sink *sink)
{
    uint64_t lost = atomic_load(&reader->ring.shared->lost_events);
    int64_t until_ns = atomic_load(&reader->ring.shared->lost_until_ns);
    if (lost <= reader->reported_losses)
        return;
    bool of_marks = reader != traced->readers.items;
    until_ns = CLAMP(until_ns, of_marks ? 0 : traced->last_event_ns, clock_now_ns());
    WRITE_METADATA(sink, METADATA_LOSS,
                   .loss = {of_marks ? until_ns : MIN(traced->last_event_ns, until_ns),
                            traced->process, until_ns, (int64_t)(lost - reader->reported_losses),
                            "the recorder fell behind; give it a free core and a faster disk",
                            of_marks});
    DEBUG_LOG("recorder", "process %d: a full ring lost %lu %s", traced->pid,
              lost - reader->reported_losses, of_marks ? "marks" : "launches");
    reader->reported_losses = lost;
}

static void report_lost_calls(const struct traced_process *traced, struct ring_reader *reader,
                              struct message_sink *sink)
{
    uint64_t lost = atomic_load(&reader->ring.shared->lost_calls);
    if (lost <= reader->reported_lost_calls)
        return;
    WRITE_METADATA(sink, METADATA_LOST_CALLS,
                   .lost_calls = {clock_now_ns(), traced->process,
                                  (int64_t)(lost - reader->reported_lost_calls)});
    DEBUG_LOG("recorder", "process %d: a full ring lost %lu calls", traced->pid,
              lost - reader->reported_lost_calls);
    reader->reported_lost_calls = lost;
}

double traced_process_drain(struct traced_process *traced, struct message_sink *sink)
{
    double fullest = 0;
    VEC_EACH (reader, &traced->readers) {
        const struct ring *ring = &reader->ring;
        uint64_t began = ring->position;
        while (!traced->corrupt && ring->position - began < ring->capacity &&
               read_message(traced, reader, sink)) {
        }
        if (!traced->corrupt) {
            report_losses(traced, reader, sink);
            report_lost_calls(traced, reader, sink);
        }
        fullest = MAX(fullest, (double)(ring->position - began) / (double)ring->capacity);
    }
    return fullest;
}

static struct probe_control *control_of(const struct traced_process *traced)
{
    return &traced->readers.items[0].ring.shared->control;
}

/* The probe tells stretches apart by their start, so that stays the same while one lasts. */
void traced_process_set_stretch(struct traced_process *traced, struct span stretch,
                                struct message_sink *sink)
{
    struct shared_stretch *shared = &control_of(traced)->stretch;
    struct span current = {shared->from_ns, shared->until_ns};
    int64_t now_ns = clock_now_ns();
    bool is_on = span_contains(current, now_ns);
    if (traced->in_stretch && !is_on)
        WRITE_METADATA(sink, METADATA_TRACING,
                       .tracing = {CLAMP(current.until_ns, 0, now_ns), traced->process, false, ""});
    struct span next = {MAX(stretch.from_ns, now_ns), stretch.until_ns};
    if (is_on)
        next = (struct span){current.from_ns,
                             span_contains(stretch, now_ns) ? stretch.until_ns : now_ns};
    else if (stretch.until_ns <= now_ns)
        next = (struct span){current.from_ns, MIN(current.until_ns, now_ns)};
    traced->in_stretch = is_on || span_contains(next, now_ns);
    /* Every mark reads this cache line, so it is written only for a change. */
    if (next.from_ns != current.from_ns || next.until_ns != current.until_ns) {
        shared->from_ns = next.from_ns;
        shared->until_ns = next.until_ns;
    }
}

bool traced_process_ask(struct traced_process *traced, uint32_t request, int64_t flush_wait_ns)
{
    struct probe_control *control = control_of(traced);
    if (control->request != request) {
        control->flush_wait_ns = flush_wait_ns;
        control->request = request;
    }
    /* A process with regions alone has no thread that could confirm, and holds nothing back. */
    return control->confirmed == request || traced->corrupt ||
           atomic_load(&traced->readers.items[0].ring.shared->finished);
}

char *traced_process_failure(const struct traced_process *traced)
{
    const struct probe_control *control = control_of(traced);
    if (traced->corrupt)
        return copy_string("the program overwrote the probe's memory");
    return control->failure[0] ? new_string("%.*s", (int)sizeof control->failure, control->failure)
                               : NULL;
}

void traced_process_close(struct traced_process *traced, struct message_sink *sink)
{
    const struct ring_shared *shared = traced->readers.items[0].ring.shared;
    bool finished = atomic_load(&shared->finished);
    int64_t complete_until_ns = atomic_load(&shared->complete_until_ns);
    traced_process_drain(traced, sink);
    int64_t now_ns = clock_now_ns();
    DEBUG_LOG("recorder", "process %d: closed, %s", traced->pid,
              finished ? "with all its events flushed" : "before it had flushed its events");
    WRITE_METADATA(
        sink, METADATA_EXIT,
        .exit = {now_ns, traced->process,
                 finished || traced->corrupt ? now_ns : CLAMP(complete_until_ns, 0, now_ns)});
    VEC_EACH (reader, &traced->readers) {
        ring_close(&reader->ring);
        name_store_close_window(&sink->names, &reader->window);
    }
    VEC_FREE(&traced->readers);
}
