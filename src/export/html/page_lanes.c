#include "base/clock.h"
#include "export/html/page_data.h"
#include "export/html/tracks.h"
#include "export/timeline/slices.h"
#include "report/views/kernel.h"

#define MAX_TRACKS 30000
#define COLOURED_KERNELS 10  /* as in web/colours.js */
#define PROMINENT_SHARE 0.01 /* of the run */

struct builder {
    const struct profile *profile;
    struct lanes lanes;
    struct tracks tracks;
    struct intern region_names;
    bool has_unnamed;
};

/* With `find`, a region not seen before gives UNNAMED_SUBJECT instead of a new number. */
static uint32_t subject_of(struct builder *builder, const struct slice *slice, bool find)
{
    if (!slice->region)
        return FIRST_KERNEL_SUBJECT + slice->kernel;
    uint32_t name = find ? intern_find_string(&builder->region_names, slice->region)
                         : intern_string(&builder->region_names, slice->region);
    return name == INTERN_ABSENT
               ? UNNAMED_SUBJECT
               : FIRST_KERNEL_SUBJECT + (uint32_t)kernel_rows(builder->profile)->count + name;
}

static bool is_prominent(const struct profile *profile, const struct slice *slice)
{
    return slice->kernel < COLOURED_KERNELS ||
           ns_to_s(slice->end_ns - slice->start_ns) > PROMINENT_SHARE * profile->run.seconds;
}

/* Names can be unbounded in number, as when regions include the step's number. After MAX_TRACKS, a
 * lane's new names share one track. */
static void on_slice(void *context, const struct slice *slice)
{
    struct builder *builder = context;
    bool full = builder->tracks.all.count >= MAX_TRACKS && !is_prominent(builder->profile, slice);
    uint32_t subject = subject_of(builder, slice, full);
    if (full && !tracks_contain(&builder->tracks, slice->lane, subject)) {
        subject = UNNAMED_SUBJECT;
        builder->has_unnamed = true;
    }
    tracks_add(&builder->tracks, slice->lane, subject,
               (struct track_span){slice->start_ns, slice->end_ns, slice->end_ns - slice->start_ns,
                                   !slice->began_earlier});
}

/* Orders by process, with "rank 2" before "rank 10", then by kind, device, number and depth. */
static int lane_compare(const void *left, const void *right, void *context)
{
    const struct lanes *lanes = context;
    const struct lane *a = lane_at(lanes, *(const uint32_t *)left),
                      *b = lane_at(lanes, *(const uint32_t *)right);
    const int orders[] = {
        strverscmp(intern_key(&lanes->labels, a->process), intern_key(&lanes->labels, b->process)),
        COMPARE(a->kind, b->kind), COMPARE(a->device, b->device), COMPARE(a->number, b->number),
        COMPARE(a->depth, b->depth)};
    for (size_t i = 0; i < COUNT_OF(orders); i++)
        if (orders[i])
            return orders[i];
    return 0;
}

static json_t *lane_to_json(const struct lanes *lanes, const struct lane *lane)
{
    return json_pack(
        "{so sb sI so}", "process", json_text(intern_key(&lanes->labels, lane->process)),
        "has_kernels", lane->kind != LANE_REGIONS, "sensor", (json_int_t)lane->sensor, "name",
        json_sprintf("%s %u", lane->kind == LANE_STREAM ? "stream" : "thread", lane->number));
}

static void put_lanes(struct page_data *page, struct builder *builder)
{
    size_t count = intern_count(&builder->lanes.all);
    uint32_t *sorted = new_array(count, sizeof *sorted),
             *positions = new_array(count, sizeof *positions);
    for (uint32_t i = 0; i < count; i++)
        sorted[i] = i;
    qsort_r(sorted, count, sizeof *sorted, lane_compare, &builder->lanes);

    json_t *described = json_array();
    for (size_t i = 0; i < count; i++) {
        const struct lane *lane = lane_at(&builder->lanes, sorted[i]);
        positions[sorted[i]] = (uint32_t)json_array_size(described);
        if (lane->kind != LANE_LAUNCHES)
            json_array_append_new(described, lane_to_json(&builder->lanes, lane));
    }
    json_object_set_new(page->json, "lanes", described);
    tracks_put(&builder->tracks, positions, &page->columns);
    free(sorted);
    free(positions);
}

void page_add_lanes(struct page_data *page, const struct export_job *job,
                    const struct profile *profile)
{
    struct builder builder = {.profile = profile};
    slices_walk(&builder.lanes, job, profile, &(struct slice_sink){on_slice, &builder});
    put_lanes(page, &builder);

    json_t *names = json_array();
    for (uint32_t i = 0; i < intern_count(&builder.region_names); i++)
        json_array_append_new(names,
                              page_set_name(json_object(), intern_key(&builder.region_names, i)));
    json_object_update_new(page->json, json_pack("{so sb sI sf}", "region_names", names,
                                                 "has_unnamed", builder.has_unnamed, "track_count",
                                                 (json_int_t)builder.tracks.all.count, "lane_bin_s",
                                                 ns_to_s(builder.tracks.bin_ns)));
    intern_free(&builder.region_names);
    tracks_free(&builder.tracks);
    lanes_free(&builder.lanes);
}
