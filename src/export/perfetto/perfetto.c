/* Exports a Perfetto trace: a group of counters for each sensor, and for each process its threads'
 * regions and launches, and its streams. */
#include <math.h>

#include "base/clock.h"
#include "base/text.h"
#include "export/output_file.h"
#include "export/perfetto/trace_writer.h"
#include "export/timeline/curves.h"
#include "export/timeline/slices.h"
#include "report/views/kernel.h"
#include "report/views/sensor.h"

struct sensor_tracks {
    uint64_t group, energy, curves[CURVE_KIND_COUNT];
};

struct level_track {
    uint64_t track;
    span_vec outermost; /* of its slices, in order; where they do not nest, only the last */
};

/* Slices on a track may nest but not partly overlap. A graph's kernels and a thread's ranges can
 * overlap, so a lane may need several tracks. */
typedef VEC(struct level_track) level_vec;

struct conversion {
    struct perfetto_trace trace;
    const struct profile *profile;
    struct lanes lanes;
    struct sensor_tracks *sensors; /* by row */
    VEC(uint64_t) processes;       /* by label */
    VEC(level_vec) levels;         /* by lane */
    int64_t *shifts_ns;            /* by host */
    uint64_t flow_count;
};

static int64_t wall_begin_ns(const struct recording *recording, const struct trace_host *host)
{
    int64_t offset_ns;
    return host_wall_offset(recording, host, &offset_ns) ? host->begin_ns + offset_ns : 0;
}

/* Each host's start relative to the earliest, by wall clock. 0 for a host without a clock. */
static int64_t *host_shifts_ns(const struct recording *recording)
{
    int64_t *shifts_ns = new_array(recording->hosts.count, sizeof *shifts_ns);
    int64_t first_ns = INT64_MAX;
    for (size_t i = 0; i < recording->hosts.count; i++) {
        shifts_ns[i] = wall_begin_ns(recording, &recording->hosts.items[i]);
        first_ns = shifts_ns[i] > 0 ? MIN(first_ns, shifts_ns[i]) : first_ns;
    }
    for (size_t i = 0; i < recording->hosts.count; i++)
        shifts_ns[i] = shifts_ns[i] > 0 ? MIN(shifts_ns[i] - first_ns, TIME_MAX_NS) : 0;
    return shifts_ns;
}

static uint64_t add_counter(struct conversion *conversion, size_t sensor, const char *what,
                            const char *unit)
{
    const struct sensor_row *row = &sensor_rows(conversion->profile)->items[sensor];
    uint64_t *group = &conversion->sensors[sensor].group;
    if (*group == NO_TRACK) {
        char *name = new_string("%s%s%s (%s)", row->tally.name, *row->model ? ": " : "", row->model,
                                row->standing);
        *group = perfetto_add_track(&conversion->trace, NO_TRACK, name);
        free(name);
    }
    char *name = new_string("%s %s", row->tally.name, what);
    uint64_t counter = perfetto_add_counter(&conversion->trace, *group, name, unit);
    free(name);
    return counter;
}

static void put_point(void *context, const struct curve_point *point)
{
    struct conversion *conversion = context;
    struct sensor_tracks *tracks = &conversion->sensors[point->sensor];
    uint64_t *counter = &tracks->curves[point->kind];
    if (*counter == NO_TRACK) {
        const char *unit = curve_kind_unit(point->kind);
        char *what =
            new_string("%s%s", curve_kind_name(point->kind), text_equal(unit, "W") ? " power" : "");
        *counter = add_counter(conversion, point->sensor, what, unit);
        free(what);
    }
    int64_t t_ns = point->t_ns + conversion->shifts_ns[point->host];
    perfetto_put_value(&conversion->trace, *counter, t_ns, point->value);
    if (point->kind != CURVE_MEASURED)
        return;
    if (tracks->energy == NO_TRACK)
        tracks->energy = add_counter(conversion, point->sensor, "energy", "J");
    perfetto_put_value(&conversion->trace, tracks->energy, t_ns, point->area);
}

static char *lane_name(const struct profile *profile, const struct lane *lane)
{
    static const char *const contents[] = {
        [LANE_REGIONS] = "regions", [LANE_LAUNCHES] = "launches", [LANE_LOOPS] = "loops"};
    if (lane->kind != LANE_STREAM)
        return new_string("thread %u %s", lane->number, contents[lane->kind]);
    if (lane->sensor == NO_ROW)
        return new_string("device %u stream %u", lane->device, lane->number);
    return new_string("%s stream %u", sensor_rows(profile)->items[lane->sensor].tally.name,
                      lane->number);
}

static uint64_t add_lane_track(struct conversion *conversion, const struct lane *lane)
{
    VEC_EXTEND(&conversion->processes, (size_t)lane->process + 1);
    uint64_t *process = &conversion->processes.items[lane->process];
    if (*process == NO_TRACK)
        *process = perfetto_add_track(&conversion->trace, NO_TRACK,
                                      intern_key(&conversion->lanes.labels, lane->process));
    char *name = lane_name(conversion->profile, lane);
    uint64_t track = perfetto_add_track(&conversion->trace, *process, name);
    free(name);
    return track;
}

/* Adds the span if it follows the track's slices or, with `nests`, encloses the last of them. To
 * enclose one it must begin strictly earlier, since Perfetto nests ties in write order. */
static bool level_accepts(struct level_track *level, struct span span, bool nests)
{
    span_vec *spans = &level->outermost;
    size_t before = spans->count;
    while (nests && before && spans->items[before - 1].from_ns > span.from_ns &&
           spans->items[before - 1].until_ns <= span.until_ns)
        before--;
    if (before && spans->items[before - 1].until_ns > span.from_ns)
        return false;
    spans->count = nests ? before : 0;
    VEC_PUSH(spans, span);
    return true;
}

/* The first of the lane's tracks that has room for the span. */
static uint64_t track_for(struct conversion *conversion, uint32_t lane, struct span span)
{
    const struct lane *described = lane_at(&conversion->lanes, lane);
    VEC_EXTEND(&conversion->levels, (size_t)lane + 1);
    level_vec *levels = &conversion->levels.items[lane];
    for (size_t i = 0;; i++) {
        if (i == levels->count)
            VEC_PUSH(levels, (struct level_track){add_lane_track(conversion, described), {0}});
        if (level_accepts(&levels->items[i], span, described->kind == LANE_REGIONS))
            return levels->items[i].track;
    }
}

/* Regions arrive as they end, innermost first. All depths share a track. */
static void put_region(struct conversion *conversion, const struct slice *slice, struct span span)
{
    struct lane lane = *lane_at(&conversion->lanes, slice->lane);
    /* Regions clipped by the range would all start together, so each level is delayed by 1 ns. */
    if (slice->began_earlier)
        span.from_ns = MIN(span.from_ns + lane.depth, span.until_ns);
    lane.depth = 0;
    uint32_t outermost = intern_bytes(&conversion->lanes.all, &lane, sizeof lane);
    perfetto_put_slice(&conversion->trace,
                       &(struct perfetto_slice){track_for(conversion, outermost, span),
                                                slice->region, span.from_ns, span.until_ns, NAN,
                                                NO_FLOW});
}

static void put_launch(struct conversion *conversion, const struct slice *slice, struct span span)
{
    uint64_t flow = slice->launch_lane == NO_LANE ? NO_FLOW : ++conversion->flow_count;
    if (flow != NO_FLOW) {
        /* Instants take no time, so one track holds them all. */
        uint64_t track = track_for(conversion, slice->launch_lane, (struct span){0});
        perfetto_put_instant(&conversion->trace, track,
                             slice->launch_ns + conversion->shifts_ns[slice->host], "launch", flow);
    }
    const struct kernel_row *row = &kernel_rows(conversion->profile)->items[slice->kernel];
    const struct tally *kernel = &row->tally;
    double slices_s = kernel->seconds + fmax(row->overlap_seconds, 0);
    double joules = kernel->joules * span_seconds(span) / slices_s;
    perfetto_put_slice(&conversion->trace,
                       &(struct perfetto_slice){track_for(conversion, slice->lane, span),
                                                kernel->name, span.from_ns, span.until_ns, joules,
                                                flow});
}

static void put_slice(void *context, const struct slice *slice)
{
    struct conversion *conversion = context;
    int64_t shift_ns = conversion->shifts_ns[slice->host];
    struct span span = {slice->start_ns + shift_ns, slice->end_ns + shift_ns};
    if (slice->region)
        put_region(conversion, slice, span);
    else
        put_launch(conversion, slice, span);
}

static void put_notes(struct conversion *conversion, int64_t t_ns)
{
    if (!conversion->profile->notes.all.count)
        return;
    uint64_t track = perfetto_add_track(&conversion->trace, NO_TRACK, "ergtrace's notes");
    VEC_EACH (note, &conversion->profile->notes.all)
        perfetto_put_instant(&conversion->trace, track, t_ns, note->text, NO_FLOW);
}

static void conversion_free(struct conversion *conversion)
{
    VEC_EACH (levels, &conversion->levels) {
        VEC_EACH (level, levels)
            VEC_FREE(&level->outermost);
        VEC_FREE(levels);
    }
    VEC_FREE(&conversion->levels);
    VEC_FREE(&conversion->processes);
    free(conversion->sensors);
    free(conversion->shifts_ns);
    lanes_free(&conversion->lanes);
    perfetto_close(&conversion->trace);
}

static bool write_perfetto(const struct export_job *job, struct error *error)
{
    struct output output;
    if (!output_open_binary(&output, job->destination, error))
        return false;
    struct profile *profile;
    struct curves *curves = curves_fit(job, &profile);
    struct conversion conversion = {
        .profile = profile,
        .sensors = new_array(sensor_rows(profile)->count, sizeof *conversion.sensors),
        .shifts_ns = host_shifts_ns(job->recording)};
    perfetto_open(&conversion.trace, output.file);
    put_notes(&conversion, job->options->range.since_ns);
    curves_walk(curves, &(struct curve_sink){put_point, &conversion});
    slices_walk(&conversion.lanes, job, profile, &(struct slice_sink){put_slice, &conversion});

    conversion_free(&conversion);
    curves_free(curves);
    profile_free(profile);
    return output_close(&output, error);
}

const struct exporter perfetto_exporter = {
    .name = "perfetto", .suffix = ".pftrace", .write = write_perfetto};
