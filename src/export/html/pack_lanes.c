#include "base/clock.h"
#include "export/html/pack.h"
#include "export/html/tracks.h"
#include "export/timeline/slices.h"
#include "report/views/kernel.h"

#define MAX_TRACKS 30000
#define COLOURED_KERNELS 10  /* as in web/colours.js */
#define PROMINENT_SHARE 0.01 /* of the run */

struct packer {
    const struct profile *profile;
    struct lanes lanes;
    struct tracks tracks;
    struct intern region_names;
    bool has_unnamed;
};

/* With `find`, a region that has no number yet does not get one. */
static uint32_t subject_of(struct packer *packer, const struct slice *slice, bool find)
{
    if (!slice->region)
        return FIRST_KERNEL_SUBJECT + slice->kernel;
    uint32_t name = find ? intern_find_string(&packer->region_names, slice->region)
                         : intern_string(&packer->region_names, slice->region);
    return name == INTERN_ABSENT
               ? UNNAMED_SUBJECT
               : FIRST_KERNEL_SUBJECT + (uint32_t)kernel_rows(packer->profile)->count + name;
}

static bool is_prominent(const struct profile *profile, const struct slice *slice)
{
    return slice->kernel < COLOURED_KERNELS ||
           ns_to_s(slice->end_ns - slice->start_ns) > PROMINENT_SHARE * profile->run.seconds;
}

/* Names can be endless, such as regions with the step's number in them. Once the tracks are used
 * up, a lane's new names share one. */
static void on_slice(void *context, const struct slice *slice)
{
    struct packer *packer = context;
    bool full = packer->tracks.all.count >= MAX_TRACKS && !is_prominent(packer->profile, slice);
    uint32_t subject = subject_of(packer, slice, full);
    if (full && !tracks_hold(&packer->tracks, slice->lane, subject)) {
        subject = UNNAMED_SUBJECT;
        packer->has_unnamed = true;
    }
    tracks_add(&packer->tracks, slice->lane, subject,
               (struct stretch){slice->start_ns, slice->end_ns, slice->end_ns - slice->start_ns,
                                !slice->began_earlier});
}

/* By process, with "rank 2" before "rank 10", and then by the lane's members in their order. */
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

static void put_lanes(struct pack *pack, struct packer *packer)
{
    size_t count = intern_count(&packer->lanes.all);
    uint32_t *sorted = new_array(count, sizeof *sorted),
             *positions = new_array(count, sizeof *positions);
    for (uint32_t i = 0; i < count; i++)
        sorted[i] = i;
    qsort_r(sorted, count, sizeof *sorted, lane_compare, &packer->lanes);

    json_t *described = json_array();
    for (size_t i = 0; i < count; i++) {
        const struct lane *lane = lane_at(&packer->lanes, sorted[i]);
        positions[sorted[i]] = (uint32_t)json_array_size(described);
        if (lane->kind != LANE_LAUNCHES)
            json_array_append_new(described, lane_to_json(&packer->lanes, lane));
    }
    json_object_set_new(pack->json, "lanes", described);
    tracks_put(&packer->tracks, positions, &pack->columns);
    free(sorted);
    free(positions);
}

void pack_lanes(struct pack *pack, const struct export_job *job, const struct profile *profile)
{
    struct packer packer = {.profile = profile};
    slices_walk(&packer.lanes, job, profile, &(struct slice_sink){on_slice, &packer});
    put_lanes(pack, &packer);

    json_t *names = json_array();
    for (uint32_t i = 0; i < intern_count(&packer.region_names); i++)
        json_array_append_new(names, pack_name(json_object(), intern_key(&packer.region_names, i)));
    json_object_update_new(pack->json, json_pack("{so sb sI sf}", "region_names", names,
                                                 "has_unnamed", packer.has_unnamed, "track_count",
                                                 (json_int_t)packer.tracks.all.count, "lane_bin_s",
                                                 ns_to_s(packer.tracks.bin_ns)));
    intern_free(&packer.region_names);
    tracks_free(&packer.tracks);
    lanes_free(&packer.lanes);
}
