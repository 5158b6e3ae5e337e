/* Marks wait until the walk has passed them, and are then applied in order of time. Launches wait a
 * little longer, so that the mark of each has been applied. */
#include "resolve/stream.h"

#include "base/clock.h"
#include "base/text.h"
#include "resolve/launch_origins.h"
#include "resolve/region_stack.h"
#include "symbol/kernel_names.h"
#include "symbol/stack_resolver.h"
#include "trace/chunk_walk.h"

#define OPENMP_PREFIX "omp "
#define CLOCK_SLACK_NS (10 * NS_PER_MS) /* by the device's clock a launch can precede its call */

struct waiting_mark {
    struct mark mark;
    uint64_t order; /* of its arrival */
    const char *name;
    uint32_t process, thread;
    struct mark_type type;
};

struct known_site {
    struct timeline_site site;
    const char *last_label;
    uint32_t labelled; /* the site that it became under that */
};

struct timeline {
    struct host_info *info;
    struct places *places;
    const struct timeline_client *client;
    struct nesting *nesting; /* NULL for a host without marks */
    struct intern site_keys;
    VEC(struct known_site) sites;
    VEC(struct origins) origins; /* by process */
    struct stacks stacks;        /* for the names of OpenMP's constructs */

    VEC(struct waiting_mark) marks;
    uint64_t mark_count;
    bool disordered;
    VEC(struct sited_activity) activities;
};

static uint32_t site_id(struct timeline *timeline, struct timeline_site site)
{
    _Static_assert(sizeof site == 2 * sizeof site.name + sizeof site.process + sizeof site.config,
                   "a site is hashed as bytes, so it must have no padding");
    uint32_t id = intern_bytes(&timeline->site_keys, &site, sizeof site);
    if (id == timeline->sites.count)
        VEC_PUSH(&timeline->sites, (struct known_site){site});
    return id;
}

static uint32_t labelled_site(struct timeline *timeline, uint32_t id, const char *label)
{
    if (timeline->sites.items[id].last_label != label) {
        struct timeline_site site = timeline->sites.items[id].site;
        site.name = label;
        uint32_t labelled = site_id(timeline, site);
        timeline->sites.items[id].last_label = label;
        timeline->sites.items[id].labelled = labelled;
    }
    return timeline->sites.items[id].labelled;
}

static void give(struct timeline *timeline, uint32_t site, const struct activity *activity,
                 const struct origin *origin)
{
    if (timeline->client->launch)
        timeline->client->launch(
            timeline->client->context,
            &(struct timeline_launch){&timeline->sites.items[site].site, site, *activity, *origin});
}

static void give_loop(void *context, const struct visit *visit, enum venue venue,
                      const struct origin *origin)
{
    struct timeline_site site = {
        origin->place.label,
        origin->place.label,
        visit->process,
        {.kind = venue == VENUE_HOST ? ACTIVITY_HOST_KERNEL : ACTIVITY_KERNEL,
         .thread = visit->thread,
         .device = UNKNOWN_DEVICE}};
    give(context, site_id(context, site), &(struct activity){visit->begin_ns, visit->end_ns},
         origin);
}

static void give_joined(struct timeline *timeline, const struct sited_activity *item)
{
    const struct timeline_site *site = &timeline->sites.items[item->site].site;
    struct origin origin = {0};
    if (site->process < timeline->origins.count)
        origin = origins_find(&timeline->origins.items[site->process], item->activity.correlation);
    bool renamed = origin.place.label && site->config.kind == ACTIVITY_KERNEL &&
                   !text_starts_with(origin.place.label, OPENMP_PREFIX);
    give(timeline, renamed ? labelled_site(timeline, item->site, origin.place.label) : item->site,
         &item->activity, &origin);
}

static void take_activities(void *context, uint32_t file, const struct activity_batch *batch)
{
    struct timeline *timeline = context;
    uint32_t *ids = new_array(batch->sites.count, sizeof *ids);
    for (size_t i = 0; i < batch->sites.count; i++) {
        const struct site *site = &batch->sites.items[i];
        const char *name = places_text(timeline->places, site->name);
        ids[i] = site_id(
            timeline, (struct timeline_site){name, name,
                                             host_info_process(timeline->info, file, site->process),
                                             site->config});
    }
    VEC_EACH (item, &batch->activities) {
        if (timeline->nesting)
            VEC_PUSH(&timeline->activities,
                     (struct sited_activity){item->activity, ids[item->site]});
        else
            give(timeline, ids[item->site], &item->activity, &(struct origin){0});
    }
    free(ids);
}

/* As in "omp parallel in solve (heat.c:42)". */
static char *name_of_construct(struct timeline *timeline, const char *recorded)
{
    int length = (int)strcspn(recorded, "\n");
    stack_vec frames = {0};
    stacks_resolve(&timeline->stacks, recorded + length, false, &frames);
    if (!frames.count) {
        VEC_FREE(&frames);
        return new_string("%.*s", length, recorded);
    }
    const struct stack_frame *frame = frames.items;
    const char *slash = strrchr(frame->file, '/');
    char *function = name_shorten(frame->function, 200);
    char *name = frame->line ? new_string("%.*s in %s (%s:%u)", length, recorded, function,
                                          slash ? slash + 1 : frame->file, frame->line)
                             : new_string("%.*s in %s", length, recorded, function);
    free(function);
    VEC_FREE(&frames);
    return name;
}

static char *name_of_mark(struct timeline *timeline, const char *recorded, struct mark_type *type)
{
    if (type->kind != MARK_BEGIN)
        return copy_string(recorded);
    if (type->region != REGION_OPENMP_PARALLEL && type->region != REGION_OPENMP_TARGET)
        return region_is_loop(type->region) ? name_of_label(recorded) : copy_string(recorded);
    type->region = type->region == REGION_OPENMP_PARALLEL ? REGION_PARALLEL_FOR : REGION_PUSHED;
    return name_of_construct(timeline, recorded);
}

static struct waiting_mark mark_at(struct timeline *timeline, uint32_t file,
                                   const struct mark_site *site)
{
    struct mark_type type = site->type;
    char *name = name_of_mark(timeline, site->name, &type);
    struct waiting_mark mark = {.name = places_text(timeline->places, name),
                                .process = host_info_process(timeline->info, file, site->process),
                                .type = type};
    mark.thread = nesting_thread(timeline->nesting, mark.process, site->thread);
    free(name);
    return mark;
}

static void take_marks(void *context, uint32_t file, const struct mark_batch *batch)
{
    struct timeline *timeline = context;
    struct waiting_mark *by_site = new_array(batch->sites.count, sizeof *by_site);
    for (size_t i = 0; i < batch->sites.count; i++)
        by_site[i] = mark_at(timeline, file, &batch->sites.items[i]);
    VEC_EACH (item, &batch->marks) {
        struct waiting_mark mark = by_site[item->site];
        mark.mark = item->mark;
        mark.order = timeline->mark_count++;
        timeline->disordered |=
            timeline->marks.count && mark.mark.t_ns < VEC_LAST(&timeline->marks)->mark.t_ns;
        VEC_PUSH(&timeline->marks, mark);
    }
    free(by_site);
}

static void apply_launch(struct timeline *timeline, const struct waiting_mark *mark)
{
    struct origin origin =
        nesting_launch(timeline->nesting, mark->thread, *mark->name ? mark->name : NULL,
                       mark->type.venue, mark->mark.t_ns);
    VEC_EXTEND(&timeline->origins, (size_t)mark->process + 1);
    if (mark->type.venue == VENUE_TRACED_DEVICE)
        origins_add(&timeline->origins.items[mark->process], mark->mark.value, &origin);
}

static void apply(struct timeline *timeline, const struct waiting_mark *waiting)
{
    const struct timeline_client *client = timeline->client;
    struct mark mark = waiting->mark;
    if (waiting->type.kind == MARK_LAUNCH)
        apply_launch(timeline, waiting);
    else if (waiting->type.kind == MARK_SAMPLE && client->cpu_sample)
        client->cpu_sample(
            client->context, waiting->process,
            (struct span){mark.t_ns - (int64_t)MIN(mark.value, (uint64_t)mark.t_ns), mark.t_ns},
            waiting->name);
    else if (waiting->type.kind == MARK_INSTRUCTIONS && client->instructions)
        client->instructions(client->context, waiting->name, mark.value);
    else
        nesting_apply(timeline->nesting, waiting->thread, waiting->type, waiting->name, mark);
}

static int compare_marks(const void *left, const void *right)
{
    const struct waiting_mark *a = left, *b = right;
    return a->mark.t_ns != b->mark.t_ns ? COMPARE(a->mark.t_ns, b->mark.t_ns)
                                        : COMPARE(a->order, b->order);
}

static void apply_marks(struct timeline *timeline, int64_t until_ns)
{
    if (timeline->disordered)
        VEC_SORT(&timeline->marks, compare_marks);
    timeline->disordered = false;
    size_t applied = 0;
    while (applied < timeline->marks.count && timeline->marks.items[applied].mark.t_ns < until_ns)
        apply(timeline, &timeline->marks.items[applied++]);
    VEC_DROP_FRONT(&timeline->marks, applied);
    nesting_advance(timeline->nesting, until_ns);
}

static void release_activities(struct timeline *timeline, int64_t until_ns)
{
    size_t kept = 0;
    VEC_EACH (item, &timeline->activities) {
        if (item->activity.start_ns < until_ns)
            give_joined(timeline, item);
        else
            timeline->activities.items[kept++] = *item;
    }
    timeline->activities.count = kept;
    VEC_EACH (origins, &timeline->origins)
        origins_trim(origins);
}

static bool advance(void *context, int64_t until_ns)
{
    struct timeline *timeline = context;
    if (timeline->nesting) {
        bool last = until_ns == TIME_MAX_NS;
        apply_marks(timeline, last ? INT64_MAX : until_ns);
        until_ns -= last ? 0 : CLOCK_SLACK_NS;
        release_activities(timeline, last ? INT64_MAX : until_ns);
        int64_t loop_ns = nesting_earliest_loop_ns(timeline->nesting);
        until_ns = MIN(until_ns, loop_ns);
    }
    return !timeline->client->advance ||
           timeline->client->advance(timeline->client->context, until_ns);
}

static void take_samples(void *context, const char *sensor_id, enum channel channel,
                         const struct sample *samples, size_t count)
{
    const struct timeline_client *client = ((struct timeline *)context)->client;
    client->samples(client->context, sensor_id, channel, samples, count);
}

static void take_code(void *context, const struct code_piece *piece)
{
    const struct timeline_client *client = ((struct timeline *)context)->client;
    client->code(client->context, piece);
}

bool timeline_walk(struct recording *recording, struct trace_host *host, struct host_info *info,
                   struct places *places, const struct timeline_client *client)
{
    struct timeline timeline = {info, places, client};
    if (host_has_marks(host))
        timeline.nesting =
            nesting_create(places, info, &(struct nesting_client){client, give_loop, &timeline});
    bool finished =
        walk_host(recording, host,
                  &(struct walker){client->samples ? take_samples : NULL, take_activities, advance,
                                   &timeline, take_marks, client->code ? take_code : NULL});
    if (timeline.nesting)
        nesting_free(timeline.nesting);
    VEC_EACH (origins, &timeline.origins)
        origins_free(origins);
    VEC_FREE(&timeline.origins);
    stacks_free(&timeline.stacks);
    VEC_FREE(&timeline.marks);
    VEC_FREE(&timeline.activities);
    VEC_FREE(&timeline.sites);
    intern_free(&timeline.site_keys);
    return finished;
}
