/* The truth uses no model: it is the mean of steady readings, less idle power.
 * It is good to about 2%, since power drifts with temperature, and coverage allows for that. */
#include "bench/accuracy/score.h"

#include <math.h>
#include <stdio.h>

#include "base/hardware/reading.h"
#include "base/text.h"
#include "bench/accuracy/launch_script.h"
#include "report/profile.h"
#include "trace/chunk_walk.h"

#define SETTLING_NS (200 * NS_PER_MS)
#define LAST_READING_NS (20 * NS_PER_MS)
/* A turn comes out shorter than planned where a busy host upset the timing of its kernel. */
#define SHORTEST_STEADY_NS (3 * LAST_READING_NS)
/* After some 100 ms of unbroken tensor work, an H100 draws a tenth more for it than at first, and
 * than between other kernels. For a kernel whose power climbs like that, alone is no truth. */
#define EARLY_FROM_NS (60 * NS_PER_MS)
#define EARLY_UNTIL_NS (90 * NS_PER_MS)
#define STEEPEST_CLIMB 1.06
#define TRUTH_TOLERANCE 0.02
#define POWER_CAP_BIT 0x4

struct timed_launch {
    int64_t start_ns, end_ns;
    size_t kernel; /* BUILTIN_KERNEL_COUNT for any other */
};

/* A whole recording in memory. These are short. */
struct take {
    struct profile *profile;
    const struct sensor_row *sensor;
    VEC(struct timed_launch) launches;
    VEC(struct reading) watts;
    VEC(int64_t) capped_ns;
};

static void take_samples(void *context, const char *sensor_id, enum channel channel,
                         const struct sample *samples, size_t count)
{
    struct take *take = context;
    for (size_t i = 0; text_equal(sensor_id, take->sensor->id) && i < count; i++) {
        if (channel == CHANNEL_BUFFERED_MW)
            VEC_PUSH(&take->watts,
                     (struct reading){samples[i].t_ns, (double)samples[i].value / 1e3});
        if (channel == CHANNEL_THROTTLE_BITS && (samples[i].value & POWER_CAP_BIT))
            VEC_PUSH(&take->capped_ns, samples[i].t_ns);
    }
}

static void take_activities(void *context, uint32_t file, const struct activity_batch *batch)
{
    (void)file;
    struct take *take = context;
    VEC_EACH (item, &batch->activities)
        if (activity_is_timed(&item->activity))
            VEC_PUSH(
                &take->launches,
                (struct timed_launch){item->activity.start_ns, item->activity.end_ns,
                                      builtin_kernel_named(batch->sites.items[item->site].name)});
}

static int compare_launches(const void *a, const void *b)
{
    return COMPARE(((const struct timed_launch *)a)->start_ns,
                   ((const struct timed_launch *)b)->start_ns);
}

static void take_free(struct take *take)
{
    if (take->profile)
        profile_free(take->profile);
    VEC_FREE(&take->launches);
    VEC_FREE(&take->watts);
    VEC_FREE(&take->capped_ns);
}

static bool take_load(struct take *take, const char *folder, struct error *error)
{
    *take = (struct take){0};
    struct recording *recording = recording_open(folder, error);
    if (!recording)
        return false;
    take->profile = profile_load(recording, &(struct profile_options){0});
    VEC_EACH (sensor, &take->profile->sensors)
        if (sensor->part && text_equal(sensor->scope, "board") && !take->sensor)
            take->sensor = sensor;
    if (take->sensor)
        walk_host(recording, recording->hosts.items,
                  &(struct walker){take_samples, take_activities, NULL, take});
    recording_close(recording);
    VEC_SORT(&take->launches, compare_launches);
    if (take->launches.count && take->watts.count > 1)
        return true;
    error_set(error, "%s lacks kernels or the driver's buffered power readings%s%s", folder,
              take->profile->notes.count ? ": " : "",
              take->profile->notes.count ? take->profile->notes.items[0].text : "");
    take_free(take);
    return false;
}

static double mean_watts(const struct take *take, int64_t from_ns, int64_t until_ns)
{
    double joules = 0;
    for (size_t i = 1; i < take->watts.count; i++)
        joules += joules_between(READING_WATTS, take->watts.items[i - 1], take->watts.items[i],
                                 from_ns, until_ns);
    return joules / ns_to_s(until_ns - from_ns);
}

static double idle_watts_after(const struct take *take, int64_t end_ns)
{
    return mean_watts(take, end_ns + SETTLING_NS, end_ns + s_to_ns(0.9 * REST_S));
}

static bool was_capped(const struct take *take, int64_t from_ns, int64_t until_ns)
{
    VEC_EACH (t_ns, &take->capped_ns)
        if (*t_ns >= from_ns && *t_ns <= until_ns)
            return true;
    return false;
}

static double launch_joules_alone(const struct take *take, size_t kernel)
{
    const struct timed_launch *end = take->launches.items + take->launches.count;
    double idle_w = idle_watts_after(take, end[-1].end_ns), joules = 0, launches = 0;
    double early_w = 0, settled_w = 0;
    for (const struct timed_launch *first = take->launches.items, *after; first < end;
         first = after) {
        int64_t from_ns = first->start_ns + SETTLING_NS;
        double settled = 0;
        for (after = first; after < end && after->kernel == first->kernel; after++)
            settled += after->start_ns >= from_ns;
        int64_t until_ns = after[-1].end_ns;
        if (first->kernel != kernel || settled == 0 || until_ns - from_ns < SHORTEST_STEADY_NS)
            continue;
        if (was_capped(take, from_ns, until_ns))
            return NAN;
        /* The last readings are joined by a line to those of the next kernel. */
        double watts = mean_watts(take, from_ns, until_ns - LAST_READING_NS);
        joules += (watts - idle_w) * ns_to_s(until_ns - from_ns);
        launches += settled;
        settled_w += watts;
        early_w +=
            mean_watts(take, first->start_ns + EARLY_FROM_NS, first->start_ns + EARLY_UNTIL_NS);
    }
    return settled_w > STEEPEST_CLIMB * early_w ? NAN : joules / launches;
}

bool truth_read(struct truth *truth, const char *folder, struct error *error)
{
    struct take take;
    if (!take_load(&take, folder, error))
        return false;
    for (size_t kernel = 0; kernel < MIXED_KERNEL_COUNT; kernel++)
        truth->launch_j[kernel] = launch_joules_alone(&take, kernel);
    take_free(&take);
    return true;
}

struct kernel_sums {
    double own_s, interpolated_j;
};

/* With two streams, a launch can overlap only the one that ends last so far. */
static void sum_kernels(const struct take *take, struct kernel_sums *sums)
{
    const struct reading *before = take->watts.items, *last = VEC_LAST(&take->watts);
    const struct timed_launch *latest = NULL;
    VEC_EACH (launch, &take->launches) {
        double seconds = ns_to_s(launch->end_ns - launch->start_ns);
        while (before + 1 < last && before[1].t_ns <= launch->start_ns)
            before++;
        double along =
            ns_to_s(launch->start_ns - before->t_ns) / ns_to_s(before[1].t_ns - before->t_ns);
        sums[launch->kernel].interpolated_j +=
            seconds * (before->value + along * (before[1].value - before->value));
        sums[launch->kernel].own_s += seconds;
        if (latest && latest->end_ns > launch->start_ns) {
            double overlap_s = ns_to_s(MIN(latest->end_ns, launch->end_ns) - launch->start_ns);
            sums[launch->kernel].own_s -= overlap_s / 2;
            sums[latest->kernel].own_s -= overlap_s / 2;
        }
        latest = latest && latest->end_ns > launch->end_ns ? latest : launch;
    }
}

static void judge(struct score *score, struct kernel_score *kernel, const struct kernel_row *row,
                  double true_j, double interpolated_j)
{
    *kernel =
        (struct kernel_score){row->tally.seconds / row->tally.calls, true_j,
                              row->tally.joules / true_j - 1, row->joules_low, row->joules_high};
    if (isnan(kernel->error))
        return;
    score->judged++;
    score->covered += row->joules_low <= true_j * (1 + TRUTH_TOLERANCE) &&
                      row->joules_high >= true_j * (1 - TRUTH_TOLERANCE);
    score->mean_error += fabs(kernel->error);
    score->worst_error = fmax(score->worst_error, fabs(kernel->error));
    score->mean_margin += (row->joules_high - row->joules_low) / 2 / true_j;
    score->interpolation_error += fabs(interpolated_j / true_j - 1);
}

bool score_recording(struct score *score, const struct truth *truth, const char *folder,
                     struct error *error)
{
    struct take take;
    if (!take_load(&take, folder, error))
        return false;
    struct kernel_sums sums[BUILTIN_KERNEL_COUNT + 1] = {{0}};
    sum_kernels(&take, sums);
    int64_t end_ns = VEC_LAST(&take.launches)->end_ns;
    double idle_w = idle_watts_after(&take, end_ns);
    double playing_s = ns_to_s(end_ns - take.launches.items[0].end_ns) - REST_S;

    *score = (struct score){.locked_share = take.sensor->locked_share,
                            .mean_mhz = take.sensor->mean_sm_mhz,
                            .throttled_share = take.sensor->throttled_seconds / playing_s};
    snprintf(score->model, sizeof score->model, "%s", take.sensor->model);
    for (size_t kernel = 0; kernel < MIXED_KERNEL_COUNT; kernel++)
        score->kernels[kernel] = (struct kernel_score){NAN, NAN, NAN, NAN, NAN};
    VEC_EACH (row, &take.profile->kernels) {
        size_t kernel = builtin_kernel_named(row->symbol);
        if (kernel < MIXED_KERNEL_COUNT)
            judge(score, &score->kernels[kernel], row,
                  truth->launch_j[kernel] * row->tally.calls + idle_w * sums[kernel].own_s,
                  sums[kernel].interpolated_j);
        if (text_equal(row->kind, "dither"))
            score->slowdown = row->tally.seconds / (playing_s - row->tally.seconds);
    }
    score->mean_error /= score->judged;
    score->mean_margin /= score->judged;
    score->interpolation_error /= score->judged;
    take_free(&take);
    return true;
}
