#include "trace/checkpoints/seek.h"

#include "base/intern.h"

/* The checkpoints of one file, in the order written, which is also that of their times. */
struct file_index {
    VEC(struct chunk_entry *) checkpoints;
    uint64_t first_marks_offset; /* or 0 */
};

struct planner {
    struct recording *recording;
    struct trace_host *host;
    struct seek_goal goal;
    bool has_read_launches;
    struct intern counters;       /* by file, process and kind of correlation ID */
    VEC(uint64_t) first_launches; /* by counter: the lowest ID of the launches in the span */
};

static bool overlaps(const struct chunk_header *header, struct span span)
{
    return header->last_ns >= span.from_ns && header->first_ns <= span.until_ns;
}

static void add_launches(struct planner *planner, uint32_t file, const struct activity_batch *batch)
{
    struct span span = planner->goal.span;
    uint64_t last_key[3] = {UINT64_MAX};
    uint32_t counter = 0;
    VEC_EACH (item, &batch->activities) {
        const struct activity *activity = &item->activity;
        const struct site *site = &batch->sites.items[item->site];
        if (MAX(activity->start_ns, activity->end_ns) < span.from_ns ||
            activity->start_ns > span.until_ns || !activity->correlation ||
            site->config.kind == ACTIVITY_REPLAY)
            continue;
        uint64_t key[] = {file, site->process, activity->correlation & OWN_CORRELATIONS};
        if (memcmp(key, last_key, sizeof key) != 0)
            counter = intern_bytes(&planner->counters, key, sizeof key);
        memcpy(last_key, key, sizeof key);
        if (counter == planner->first_launches.count)
            VEC_PUSH(&planner->first_launches, activity->correlation);
        if (correlation_precedes(activity->correlation, planner->first_launches.items[counter]))
            planner->first_launches.items[counter] = activity->correlation;
    }
}

static void read_launches(struct planner *planner)
{
    VEC_EACH (chunk, &planner->host->chunks) {
        if (planner->has_read_launches || chunk->header.first_ns > planner->goal.span.until_ns)
            break;
        if (chunk->header.type != CHUNK_ACTIVITIES || !overlaps(&chunk->header, planner->goal.span))
            continue;
        const struct activity_batch *batch = recording_read_activities(planner->recording, chunk);
        if (batch)
            add_launches(planner, chunk->file, batch);
    }
    planner->has_read_launches = true;
}

/* A launch may wait in its queue for seconds after its mark. */
static bool precedes_launches(const struct planner *planner, uint32_t file,
                              const struct mark_batch *batch)
{
    VEC_EACH (item, &batch->marks) {
        const struct mark_site *site = &batch->sites.items[item->site];
        if (!checkpoint_mark_is_counter(site))
            continue;
        uint64_t key[] = {file, site->process, item->mark.value & OWN_CORRELATIONS};
        uint32_t counter = intern_find(&planner->counters, key, sizeof key);
        if (counter < planner->first_launches.count &&
            !correlation_precedes(item->mark.value, planner->first_launches.items[counter]))
            return false;
    }
    return true;
}

/* If only the last checkpoint is damaged, the one before it still tells. */
static bool is_usable(const struct planner *planner, const struct file_index *index)
{
    for (size_t i = index->checkpoints.count; i-- > 0;) {
        const struct checkpoint *checkpoint =
            recording_read_checkpoint(planner->recording, index->checkpoints.items[i]);
        if (checkpoint)
            return !checkpoint->is_partial;
    }
    return false;
}

static struct chunk_entry *choose_checkpoint(struct planner *planner,
                                             const struct file_index *index)
{
    int64_t needed_ns = planner->goal.span.from_ns;
    bool covers_launches = false;
    for (size_t i = index->checkpoints.count; i-- > 0;) {
        struct chunk_entry *chunk = index->checkpoints.items[i];
        if (chunk->header.last_ns >= needed_ns)
            continue;
        read_launches(planner);
        const struct checkpoint *checkpoint = recording_read_checkpoint(planner->recording, chunk);
        if (!checkpoint || !precedes_launches(planner, chunk->file, &checkpoint->batch))
            continue;
        if (!covers_launches)
            needed_ns =
                MIN(checkpoint->operators_since_ns,
                    planner->goal.whole_requests ? checkpoint->requests_since_ns : TIME_MAX_NS);
        covers_launches = true;
        if (chunk->header.last_ns < needed_ns)
            return chunk;
    }
    return NULL;
}

/* A piece of a rotated recording begins with a checkpoint for the marks that it lacks. */
static struct chunk_entry *opening_checkpoint(const struct file_index *index)
{
    struct chunk_entry *first = index->checkpoints.count ? index->checkpoints.items[0] : NULL;
    return first &&
                   (!index->first_marks_offset || first->payload_offset < index->first_marks_offset)
               ? first
               : NULL;
}

static int64_t end_of_requests_ns(const struct planner *planner, const struct file_index *index)
{
    int64_t until_ns = planner->goal.span.until_ns;
    for (size_t i = 0; i < index->checkpoints.count; i++) {
        const struct chunk_entry *chunk = index->checkpoints.items[i];
        if (chunk->header.last_ns <= until_ns)
            continue;
        const struct checkpoint *checkpoint = recording_read_checkpoint(planner->recording, chunk);
        if (checkpoint && checkpoint->requests_since_ns > until_ns)
            return MIN(chunk->header.last_ns, TIME_MAX_NS - MAX_OVERRUN_NS) + MAX_OVERRUN_NS;
    }
    return index->first_marks_offset ? TIME_MAX_NS : until_ns;
}

struct seek seek_plan(struct recording *recording, struct trace_host *host, struct seek_goal goal)
{
    struct seek seek = {goal.span, goal.span.until_ns};
    struct planner planner = {recording, host, goal};
    struct file_index *indices = new_array(recording->files.count, sizeof *indices);
    VEC_EACH (chunk, &host->chunks) {
        struct file_index *index = &indices[chunk->file];
        if (chunk->header.type == CHUNK_CHECKPOINT)
            VEC_PUSH(&index->checkpoints, chunk);
        if (chunk->header.type == CHUNK_MARKS &&
            (!index->first_marks_offset || chunk->payload_offset < index->first_marks_offset))
            index->first_marks_offset = chunk->payload_offset;
    }
    VEC_EXTEND(&seek.checkpoints, recording->files.count);
    for (size_t file = 0; file < recording->files.count; file++) {
        struct file_index *index = &indices[file];
        bool seeks = goal.span.from_ns > TIME_MIN_NS && is_usable(&planner, index);
        struct chunk_entry *chosen = seeks ? choose_checkpoint(&planner, index) : NULL;
        seek.checkpoints.items[file] = chosen ? chosen : opening_checkpoint(index);
        if (goal.whole_requests)
            seek.marks_until_ns = MAX(seek.marks_until_ns, end_of_requests_ns(&planner, index));
        VEC_FREE(&index->checkpoints);
    }
    free(indices);
    intern_free(&planner.counters);
    VEC_FREE(&planner.first_launches);
    return seek;
}

bool seek_skips(const struct seek *seek, const struct chunk_entry *chunk)
{
    if (chunk->header.type == CHUNK_ACTIVITIES || chunk->header.type == CHUNK_CALLS)
        return !overlaps(&chunk->header, seek->launches);
    if (chunk->header.type != CHUNK_MARKS)
        return false;
    const struct chunk_entry *checkpoint =
        chunk->file < seek->checkpoints.count ? seek->checkpoints.items[chunk->file] : NULL;
    return chunk->header.first_ns > seek->marks_until_ns ||
           (checkpoint && chunk->payload_offset < checkpoint->payload_offset);
}

void seek_free(struct seek *seek)
{
    VEC_FREE(&seek->checkpoints);
}
