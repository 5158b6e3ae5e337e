/* Chunks are read in order of their first time, which is therefore a watermark: no earlier event
 * can follow. Samples are buffered until the watermark passes them, because the chunks of one
 * series can overlap. */
#include "trace/chunk_walk.h"

#include "base/clock.h"
#include "trace/jobs/joint_samples.h"

struct queue {
    VEC(struct sample) waiting;
    size_t delivered; /* how many of `waiting` */
    struct sample last_delivered;
    bool unsorted;
};

struct walk {
    const struct walker *walker;
    struct intern sensor_ids;
    VEC(struct queue) queues; /* by sensor, then channel */
};

static void enqueue(struct walk *walk, const struct series *series, const struct joint *joint,
                    uint32_t file)
{
    size_t index = (size_t)intern_string(&walk->sensor_ids, series->sensor_id) * CHANNEL_COUNT +
                   series->channel;
    while (walk->queues.count <= index)
        VEC_PUSH(&walk->queues, (struct queue){.last_delivered.t_ns = TIME_MIN_NS});
    struct queue *queue = &walk->queues.items[index];
    VEC_DROP_FRONT(&queue->waiting, queue->delivered);
    queue->delivered = 0;
    VEC_EACH (recorded, &series->samples) {
        struct sample sample = *recorded;
        if (joint && !joint_samples_edit(joint, file, series, &sample))
            continue;
        queue->unsorted |= queue->waiting.count && sample.t_ns < VEC_LAST(&queue->waiting)->t_ns;
        VEC_PUSH(&queue->waiting, sample);
    }
    if (queue->unsorted)
        VEC_SORT(&queue->waiting, sample_compare);
    queue->unsorted = false;
}

/* A recorder that takes over a sensor fetches the driver's last readings again. Comparing the
 * values too protects an imported log whose distinct readings really are that close. */
static bool is_repeat(enum channel channel, struct sample sample, struct sample last)
{
    const int64_t rounding_ns = 10 * NS_PER_US;
    int64_t tolerance_ns = sample.value == last.value ? RESTAMPING_NS : rounding_ns;
    return sample.t_ns <= last.t_ns + (channel == CHANNEL_BUFFERED_MW ? tolerance_ns : 0);
}

static void release(struct walk *walk, size_t index, int64_t until_ns)
{
    struct queue *queue = &walk->queues.items[index];
    struct sample *samples = queue->waiting.items;
    size_t first = queue->delivered, count = 0;
    for (; queue->delivered < queue->waiting.count && samples[queue->delivered].t_ns < until_ns;
         queue->delivered++) {
        if (!is_repeat(index % CHANNEL_COUNT, samples[queue->delivered], queue->last_delivered))
            samples[first + count++] = queue->last_delivered = samples[queue->delivered];
    }
    if (count)
        walk->walker->samples(walk->walker->context,
                              intern_key(&walk->sensor_ids, (uint32_t)(index / CHANNEL_COUNT)),
                              index % CHANNEL_COUNT, samples + first, count);
}

static bool advance(struct walk *walk, int64_t until_ns)
{
    for (size_t i = 0; i < walk->queues.count; i++)
        release(walk, i, until_ns);
    return !walk->walker->advance || walk->walker->advance(walk->walker->context, until_ns);
}

static void read_chunk(struct walk *walk, struct recording *recording, struct chunk_entry *chunk)
{
    const struct walker *walker = walk->walker;
    if (chunk->header.type == CHUNK_SAMPLES && walker->samples) {
        const series_vec *all = recording_read_samples(recording, chunk);
        for (size_t i = 0; all && i < all->count; i++)
            enqueue(walk, &all->items[i], recording->joint, chunk->file);
    } else if (chunk->header.type == CHUNK_ACTIVITIES && walker->activities) {
        const struct activity_batch *batch = recording_read_activities(recording, chunk);
        if (batch)
            walker->activities(walker->context, chunk->file, batch);
    } else if (chunk->header.type == CHUNK_MARKS && walker->marks) {
        const struct mark_batch *batch = recording_read_marks(recording, chunk);
        if (batch)
            walker->marks(walker->context, chunk->file, batch);
    } else if (chunk->header.type == CHUNK_CODE && walker->code) {
        const struct code_piece *piece = recording_read_code(recording, chunk);
        if (piece)
            walker->code(walker->context, piece);
    } else if (chunk->header.type == CHUNK_CALLS && walker->calls) {
        const struct call_batch *batch = recording_read_calls(recording, chunk);
        if (batch)
            walker->calls(walker->context, chunk->file, batch);
    }
}

static void read_checkpoint(struct recording *recording, const struct chunk_entry *chunk,
                            const struct walker *walker)
{
    const struct checkpoint *checkpoint = recording_read_checkpoint(recording, chunk);
    if (!checkpoint)
        return;
    struct mark_batch batch = {.sites = checkpoint->batch.sites};
    VEC_EACH (item, &checkpoint->batch.marks)
        if (!checkpoint_mark_is_counter(&checkpoint->batch.sites.items[item->site]))
            VEC_PUSH(&batch.marks, *item);
    walker->marks(walker->context, chunk->file, &batch);
    VEC_FREE(&batch.marks);
}

static bool is_skipped(const struct walker *walker, const struct chunk_entry *chunk)
{
    const struct chunk_header *header = &chunk->header;
    if (header->type > CHUNK_CALLS || (walker->seek && seek_skips(walker->seek, chunk)))
        return true;
    struct span wanted = walker->wanted;
    return header->type == CHUNK_SAMPLES && (wanted.from_ns || wanted.until_ns) &&
           (header->last_ns < wanted.from_ns || header->first_ns > wanted.until_ns);
}

bool walk_host(struct recording *recording, struct trace_host *host, const struct walker *walker)
{
    struct walk walk = {.walker = walker};
    for (size_t i = 0; walker->seek && walker->marks && i < walker->seek->checkpoints.count; i++)
        if (walker->seek->checkpoints.items[i])
            read_checkpoint(recording, walker->seek->checkpoints.items[i], walker);
    bool going = true;
    for (size_t i = 0; going && i < host->chunks.count; i++) {
        bool last = i + 1 == host->chunks.count;
        if (!is_skipped(walker, &host->chunks.items[i]))
            read_chunk(&walk, recording, &host->chunks.items[i]);
        if (!last && is_skipped(walker, &host->chunks.items[i + 1]))
            continue;
        going = advance(&walk, last ? TIME_MAX_NS : host->chunks.items[i + 1].header.first_ns) &&
                (last || !walker->deadline_ns || clock_now_ns() <= walker->deadline_ns);
    }
    VEC_EACH (queue, &walk.queues)
        VEC_FREE(&queue->waiting);
    VEC_FREE(&walk.queues);
    intern_free(&walk.sensor_ids);
    return going;
}
