/* A thread's open regions form one list, in the order of their beginnings, whichever interface they
 * came through. Where one ends before a later one, that later one moves up for the rest of its
 * time. But where a range ends before a crowd of later ones, they are requests in flight or the
 * like, and lie side by side from then on.
 *
 * Some threads only work for another, as OpenMP's do, and PyTorch's for the backward pass. What
 * they do lies within the regions of that other thread. */
#include "resolve/region_stack.h"

#include <math.h>

#include "base/clock.h"
#include "base/text.h"

#define NO_THREAD UINT32_MAX
#define CROWD 3 /* ranges */

struct open_region {
    const char *name, *callpath;
    enum region_kind kind;
    enum venue venue;
    uint64_t key;
    struct place around, place;
    bool repeats; /* inside one that has the same node, and counts the time already */
    bool in_crowd;
    uint32_t instance;         /* that it is, and not merely lies in */
    int64_t placed_ns, hidden; /* the latter counts those inside it that were too deep */
    struct visit visit;
};

struct thread {
    uint32_t process, id;
    bool has_had_regions, does_backward;
    struct place base, told;
    VEC(struct open_region) open;
};

struct process {
    VEC(uint32_t) threads;
    uint32_t main, latest; /* the last to begin a region of its own; either may be NO_THREAD */
    int64_t hidden_ranges; /* that were too deep, and have not ended */
};

struct nesting {
    struct places *places;
    const struct host_info *info;
    struct nesting_client client;
    struct intern thread_keys;
    VEC(struct thread) threads;
    VEC(struct process) processes;
};

struct nesting *nesting_create(struct places *places, const struct host_info *info,
                               const struct nesting_client *client)
{
    return copy_array(&(struct nesting){places, info, *client}, 1, sizeof(struct nesting));
}

void nesting_free(struct nesting *nesting)
{
    VEC_EACH (thread, &nesting->threads)
        VEC_FREE(&thread->open);
    VEC_EACH (process, &nesting->processes)
        VEC_FREE(&process->threads);
    VEC_FREE(&nesting->threads);
    VEC_FREE(&nesting->processes);
    intern_free(&nesting->thread_keys);
    free(nesting);
}

uint32_t nesting_thread(struct nesting *nesting, uint32_t process, uint32_t id)
{
    uint32_t index = intern_bytes(&nesting->thread_keys, (uint32_t[]){process, id}, 2 * sizeof id);
    if (index < nesting->threads.count)
        return index;
    VEC_PUSH(&nesting->threads, (struct thread){process, id});
    while (nesting->processes.count <= process)
        VEC_PUSH(&nesting->processes, (struct process){.main = NO_THREAD, .latest = NO_THREAD});
    VEC_PUSH(&nesting->processes.items[process].threads, index);
    if (id == nesting->info->processes.items[process].pid)
        nesting->processes.items[process].main = index;
    return index;
}

static struct place innermost(const struct thread *thread)
{
    return thread->open.count ? VEC_LAST(&thread->open)->place : (struct place){0};
}

/* Where a thread is while it has no region of its own open. */
static struct place borrowed_place(const struct nesting *nesting, const struct thread *thread)
{
    const struct process *process = &nesting->processes.items[thread->process];
    uint32_t leader = thread->does_backward || !thread->has_had_regions ? process->main : NO_THREAD;
    if (thread->does_backward &&
        (leader == NO_THREAD || !nesting->threads.items[leader].open.count))
        leader = process->latest;
    struct place place =
        leader == NO_THREAD ? (struct place){0} : innermost(&nesting->threads.items[leader]);
    place.label = NULL;
    return place;
}

static void tell_move(struct nesting *nesting, struct thread *thread, int64_t t_ns)
{
    const struct timeline_client *client = nesting->client.timeline;
    struct place now = innermost(thread);
    if (client->move)
        client->move(client->context, thread->process, t_ns, thread->told, now);
    thread->told = now;
}

static void set_place(struct nesting *nesting, struct thread *thread, struct open_region *region,
                      int64_t t_ns)
{
    const struct open_region *outer = region > thread->open.items ? region - 1 : NULL;
    bool after_range = outer && region->kind == REGION_RANGE && outer->kind == REGION_RANGE;
    bool beside = after_range && outer->in_crowd;
    region->in_crowd |= beside;
    region->place = region->around = !outer ? thread->base : beside ? outer->around : outer->place;
    /* Ranges of one name overlap, and do not nest. */
    region->place.region = after_range && outer->name == region->name
                               ? outer->place.region
                               : places_region(nesting->places, region->around.region, region->name,
                                               region_kind_name(region->kind));
    region->repeats = outer && outer->place.region == region->place.region;
    for (const struct open_region *other = outer;
         beside && !region->repeats && other > thread->open.items && other->in_crowd;)
        region->repeats = (--other)->place.region == region->place.region;
    if (region_is_loop(region->kind))
        region->place.label = region->name;
    if (region->instance)
        region->place.instance = region->instance;
    region->placed_ns = t_ns;
}

static struct node *count_time(struct nesting *nesting, const struct open_region *region,
                               int64_t until_ns)
{
    struct span range = nesting->info->range;
    struct node *node = &nesting->places->regions.nodes.items[region->place.region];
    int64_t inside_ns = MIN(until_ns, range.until_ns) - MAX(region->placed_ns, range.from_ns);
    node->seconds += inside_ns > 0 && !region->repeats ? ns_to_s(inside_ns) : 0;
    return node;
}

static bool is_in_range(const struct nesting *nesting, int64_t t_ns)
{
    return t_ns >= nesting->info->range.from_ns && t_ns <= nesting->info->range.until_ns;
}

/* By its name, or by the end of its path. */
static bool is_watched(const struct places *places, uint32_t node)
{
    const char *watched = places->watched;
    for (size_t left = watched ? strlen(watched) : 0; left && node != TREE_ROOT;) {
        const struct node_key *key = &places->regions.nodes.items[node].key;
        const char *name = *key->name ? key->name : UNNAMED;
        size_t length = strlen(name);
        if (length > left || memcmp(watched + left - length, name, length) != 0)
            return false;
        left -= length;
        if (left == 0 || watched[--left] != *PATH_SEPARATOR)
            return left == 0;
        node = key->parent;
    }
    return false;
}

static void begin(struct nesting *nesting, struct thread *thread, struct mark_type type,
                  const char *name, struct mark mark)
{
    struct places *places = nesting->places;
    bool is_range = type.region == REGION_RANGE;
    if (thread->open.count >= (is_range ? DEEPEST_RANGE : DEEPEST_REGION)) {
        places->too_deep++;
        nesting->processes.items[thread->process].hidden_ranges += is_range;
        VEC_LAST(&thread->open)->hidden += !is_range;
        return;
    }
    if (!thread->open.count) {
        bool is_main = thread->id == nesting->info->processes.items[thread->process].pid;
        thread->has_had_regions = true;
        thread->does_backward |= !is_main && text_starts_with(name, "autograd::engine::");
        thread->base = borrowed_place(nesting, thread);
    }
    if (!thread->does_backward)
        nesting->processes.items[thread->process].latest =
            (uint32_t)(thread - nesting->threads.items);
    VEC_PUSH(&thread->open,
             (struct open_region){
                 .name = name,
                 .kind = type.region < REGION_KIND_COUNT ? type.region : REGION_PUSHED,
                 .venue = type.venue,
                 .key = mark.value,
                 .visit = {thread->process, thread->id, .depth = (uint32_t)thread->open.count,
                           .begin_ns = mark.t_ns}});
    struct open_region *region = VEC_LAST(&thread->open);
    set_place(nesting, thread, region, mark.t_ns);
    if ((!region->place.instance || region->repeats) && is_in_range(nesting, mark.t_ns) &&
        is_watched(places, region->place.region)) {
        VEC_PUSH(&places->instances, region->visit);
        region->place.instance = region->instance = (uint32_t)places->instances.count;
    }
    tell_move(nesting, thread, mark.t_ns);
}

static void tell_end(struct nesting *nesting, const struct open_region *region)
{
    const struct nesting_client *client = &nesting->client;
    const struct visit *visit = &region->visit;
    if (region->instance)
        nesting->places->instances.items[region->instance - 1] = *visit;
    if (client->timeline->visit)
        client->timeline->visit(client->timeline->context, visit);
    if (region_is_loop(region->kind) && region->venue != VENUE_TRACED_DEVICE)
        client->loop(
            client->context, visit, region->venue,
            &(struct origin){visit->begin_ns, visit->thread, region->place, region->callpath});
}

static void close_region(struct nesting *nesting, struct thread *thread, struct open_region *region,
                         int64_t t_ns)
{
    region->visit.region = region->place.region;
    region->visit.end_ns = t_ns = MAX(t_ns, region->visit.begin_ns);
    count_time(nesting, region, t_ns)->calls += is_in_range(nesting, region->visit.begin_ns);
    tell_end(nesting, region);
    size_t ranges = 0;
    for (const struct open_region *at = region;
         at < thread->open.items + thread->open.count && at->kind == REGION_RANGE; at++)
        ranges++;
    if (ranges > CROWD)
        region[1].in_crowd = true;
    for (thread->open.count--; region < thread->open.items + thread->open.count; region++) {
        *region = region[1];
        count_time(nesting, region, t_ns);
        set_place(nesting, thread, region, t_ns);
    }
    tell_move(nesting, thread, t_ns);
}

static bool try_end(struct nesting *nesting, struct thread *thread, bool is_range, struct mark mark)
{
    if (!is_range && thread->open.count && VEC_LAST(&thread->open)->hidden) {
        VEC_LAST(&thread->open)->hidden--;
        return true;
    }
    for (size_t i = thread->open.count; i-- > 0;) {
        struct open_region *region = &thread->open.items[i];
        if (region->key == mark.value && (region->kind == REGION_RANGE) == is_range) {
            close_region(nesting, thread, region, mark.t_ns);
            return true;
        }
    }
    return false;
}

static void end(struct nesting *nesting, struct thread *thread, bool is_range, struct mark mark)
{
    bool ended = try_end(nesting, thread, is_range, mark);
    struct process *process = &nesting->processes.items[thread->process];
    for (size_t i = 0; is_range && !ended && i < process->threads.count; i++)
        ended = try_end(nesting, &nesting->threads.items[process->threads.items[i]], true, mark);
    if (!ended && is_range && process->hidden_ranges)
        process->hidden_ranges--;
    else
        nesting->places->stray_ends += !ended;
}

static void abandon(struct nesting *nesting, struct thread *thread, bool ranges_too, int64_t t_ns)
{
    for (size_t i = thread->open.count; i-- > 0;) {
        struct open_region *region = &thread->open.items[i];
        if (region->kind == REGION_RANGE && !ranges_too)
            continue;
        nesting->places->unended += 1 + region->hidden;
        close_region(nesting, thread, region, t_ns);
    }
}

/* A range may have been declared afterwards, so a region that was pushed comes first. */
static void add_work(struct nesting *nesting, struct thread *thread, const char *unit,
                     struct mark mark)
{
    struct places *places = nesting->places;
    struct open_region *region = NULL;
    VEC_EACH (candidate, &thread->open)
        if (!region || region->kind == REGION_RANGE || candidate->kind != REGION_RANGE)
            region = candidate;
    struct work_total work = {
        region ? region->place.region : borrowed_place(nesting, thread).region, unit, 0};
    memcpy(&work.amount, &mark.value, sizeof work.amount);
    places->stray_work += work.region == TREE_ROOT || !isfinite(work.amount);
    if (work.region == TREE_ROOT || !isfinite(work.amount) || !is_in_range(nesting, mark.t_ns))
        return;
    places_add_work(places, work);
    if (region && (!region->visit.unit || region->visit.unit == unit)) {
        region->visit.unit = unit;
        region->visit.work += work.amount;
    }
}

void nesting_apply(struct nesting *nesting, uint32_t index, struct mark_type type, const char *name,
                   struct mark mark)
{
    struct thread *thread = &nesting->threads.items[index];
    if (type.kind == MARK_BEGIN)
        begin(nesting, thread, type, name, mark);
    else if (type.kind == MARK_END)
        end(nesting, thread, type.region == REGION_RANGE, mark);
    else if (type.kind == MARK_WORK)
        add_work(nesting, thread, name, mark);
    else if (type.kind == MARK_THREAD)
        thread->does_backward = text_starts_with(name, "pt_autograd");
    else if (type.kind == MARK_THREAD_END)
        abandon(nesting, thread, false, mark.t_ns);
}

struct origin nesting_launch(struct nesting *nesting, uint32_t index, const char *callpath,
                             enum venue venue, int64_t t_ns)
{
    struct thread *thread = &nesting->threads.items[index];
    struct open_region *region = thread->open.count ? VEC_LAST(&thread->open) : NULL;
    if (region && venue != VENUE_TRACED_DEVICE)
        region->callpath = callpath;
    /* Whatever Kokkos took it for, a loop that launches is on a device. */
    if (region && venue == VENUE_TRACED_DEVICE)
        region->venue = VENUE_TRACED_DEVICE;
    return (struct origin){t_ns, thread->id,
                           region ? region->place : borrowed_place(nesting, thread), callpath};
}

void nesting_advance(struct nesting *nesting, int64_t until_ns)
{
    VEC_EACH (thread, &nesting->threads) {
        int64_t ended_ns = MIN(nesting->info->processes.items[thread->process].life.until_ns,
                               nesting->info->host->end_ns);
        if (ended_ns < until_ns)
            abandon(nesting, thread, true, ended_ns);
    }
}

int64_t nesting_earliest_loop_ns(const struct nesting *nesting)
{
    int64_t earliest_ns = TIME_MAX_NS;
    VEC_EACH (thread, &nesting->threads)
        VEC_EACH (region, &thread->open)
            if (region_is_loop(region->kind) && region->venue != VENUE_TRACED_DEVICE)
                earliest_ns = MIN(earliest_ns, region->visit.begin_ns);
    return earliest_ns;
}
