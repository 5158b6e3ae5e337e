#include "attribute/sm_clock/gpu_clock.h"

#include <math.h>

#include "symbol/kernel_names.h"

/* NVML's clock changes this often. A log with slower readings of power is as slow for the clock. */
#define DRIVER_PERIOD_S 0.1
#define MAX_PERIOD_S 60.0
#define MIN_COVERED_SHARE 0.9

static void give_estimator(struct gpu_clock *clock, struct reading mhz)
{
    if (mhz.value == clock->last_given.value || mhz.t_ns < clock->last_given.t_ns)
        return;
    clock->last_given = mhz;
    estimator_add_condition(clock->estimator, CONDITION_CLOCK_MHZ, mhz);
}

static void skip_readings(struct gpu_clock *clock, int64_t until_ns)
{
    while (clock->reading + 1 < clock->readings.count &&
           clock->readings.items[clock->reading + 1].t_ns <= until_ns)
        clock->reading++;
}

/* The clock changes interleaved kernels' shares of the time. The estimator has one exponent of the
 * clock for all kernels, and with the true clock it would take that exponent's error for a
 * difference between their powers. So those windows keep the driver's readings. */
static void on_clock(void *context, const struct clock_piece *piece)
{
    struct gpu_clock *clock = context;
    skip_readings(clock, piece->span.from_ns);
    bool as_read = piece->interleaved && clock->readings.count;
    give_estimator(clock, (struct reading){piece->span.from_ns,
                                           as_read ? clock->readings.items[clock->reading].value
                                                   : piece->mhz});
}

int64_t gpu_clock_period_ns(const struct sensor_stats *sensor)
{
    return s_to_ns(CLAMP(sensor->period_s, DRIVER_PERIOD_S, MAX_PERIOD_S));
}

void gpu_clock_open(struct gpu_clock *clock, const struct host_info *info, uint32_t index,
                    struct estimator *estimator)
{
    const struct sensor_stats *sensor = &info->sensors.items[index];
    const struct level *mhz = &sensor->clock_mhz;
    *clock = (struct gpu_clock){estimator, .has_reasons = sensor->throttled.seconds > 0};
    if (sensor->domain != DOMAIN_DEVICE || !(mhz->peak > 0))
        return;
    clock->throttled = sensor->throttled.integral > 0;
    const double rounding = 1e-9;
    if (!clock->throttled && mhz->integral > (1 - rounding) * mhz->peak * mhz->seconds &&
        mhz->seconds > MIN_COVERED_SHARE * span_seconds(sensor->covered)) {
        clock->constant_mhz = mhz->peak;
        return;
    }
    clock->tracker = clock_tracker_create(&(struct clock_tracker_config){
        info->selected, gpu_clock_period_ns(sensor), clock->throttled ? on_clock : NULL, clock});
}

void gpu_clock_add_bursts(struct gpu_clock *clock, const struct bursts *bursts, uint32_t sensor)
{
    VEC_EACH (burst, &bursts->all) {
        if (!clock->tracker || burst->sensor != sensor)
            continue;
        clock_tracker_add_exact(clock->tracker,
                                (struct reading){burst->span.from_ns, burst->start_mhz});
        clock_tracker_add_exact(clock->tracker,
                                (struct reading){burst->span.until_ns, burst->end_mhz});
    }
}

void gpu_clock_add_sample(struct gpu_clock *clock, const struct sample_event *sample)
{
    if (sample->channel == CHANNEL_SM_MHZ && !clock->throttled)
        estimator_add_condition(clock->estimator, CONDITION_CLOCK_MHZ, sample->reading);
    else if (sample->channel == CHANNEL_SM_MHZ)
        VEC_PUSH(&clock->readings, sample->reading);
    if (sample->channel == CHANNEL_SM_MHZ && clock->tracker)
        clock_tracker_add_reading(clock->tracker, sample->reading);
    if (sample->channel == CHANNEL_THROTTLE_BITS && clock->tracker)
        clock_tracker_add_reasons(clock->tracker, sample->reading);
}

static enum clock_work work_of(const struct launch_site *site, enum launch_role role)
{
    if (site->config.flags & SITE_GROUP)
        return WORK_WAITING;
    if (role != ROLE_WORK)
        return role == ROLE_WAITING ? WORK_WAITING : WORK_INSERTED;
    return site->config.kind == ACTIVITY_KERNEL ? WORK_KERNEL : WORK_TRANSFER;
}

enum clock_work gpu_clock_work_of(const struct launch_site *site)
{
    return work_of(site, launch_is_of_tool(&site->config)      ? ROLE_REPLAY
                         : name_is_communication(site->symbol) ? ROLE_WAITING
                                                               : ROLE_WORK);
}

/* A dip is not the program's throttling. So its launches help to track the clock, but are left out
 * of their account's sums. */
static uint32_t skip_dips(struct gpu_clock *clock, const struct launch_event *launch,
                          struct accounts *accounts, uint32_t account)
{
    const struct activity *activity = &launch->activity;
    if (launch->site->config.kind == ACTIVITY_REPLAY &&
        text_equal(launch->site->symbol, LOAD_KERNEL_NAME)) {
        if (!span_contains(clock->dip, activity->start_ns))
            clock->dip.from_ns = activity->start_ns;
        clock->dip.until_ns = activity->end_ns + DIP_RECOVERY_NS;
    }
    if (account == TOOL_ACCOUNT || !span_contains(clock->dip, activity->start_ns))
        return account;
    accounts->all.items[account].clock.seconds -=
        ns_to_s(MAX(launch->clipped.until_ns - launch->clipped.from_ns, 0));
    return TOOL_ACCOUNT;
}

struct clock_launch gpu_clock_count_launch(struct gpu_clock *clock,
                                           const struct launch_event *launch, enum launch_role role,
                                           struct accounts *accounts, uint32_t account)
{
    if (clock->tracker) {
        account = skip_dips(clock, launch, accounts, account);
    } else if (clock->constant_mhz > 0) {
        struct clock_sums *sums = &accounts->all.items[account].clock;
        double seconds = ns_to_s(MAX(launch->clipped.until_ns - launch->clipped.from_ns, 0));
        sums->clocked_s += seconds;
        sums->megacycles += seconds * clock->constant_mhz;
        sums->judged_s += clock->has_reasons ? seconds : 0;
    }
    return (struct clock_launch){launch->activity.start_ns,
                                 launch->activity.end_ns,
                                 launch->site_id,
                                 launch->site->config.stream,
                                 account,
                                 work_of(launch->site, role)};
}

void gpu_clock_add_launch(struct gpu_clock *clock, const struct clock_launch *launch)
{
    if (clock->tracker)
        clock_tracker_add_launch(clock->tracker, launch);
}

int64_t gpu_clock_advance(struct gpu_clock *clock, int64_t complete_until_ns)
{
    if (!clock->tracker)
        return complete_until_ns;
    int64_t known_until_ns = clock_tracker_advance(clock->tracker, complete_until_ns);
    skip_readings(clock, known_until_ns);
    VEC_DROP_FRONT(&clock->readings, clock->reading);
    clock->reading = 0;
    return clock->throttled ? known_until_ns : complete_until_ns;
}

void gpu_clock_finish(struct gpu_clock *clock)
{
    if (clock->tracker)
        clock->sums = clock_tracker_finish(clock->tracker);
}

void gpu_clock_add_sums(const struct gpu_clock *clock, struct accounts *accounts)
{
    for (size_t i = 0; clock->sums && i < clock->sums->count; i++)
        clock_sums_add(&accounts->all.items[i].clock, &clock->sums->items[i]);
}

void gpu_clock_close(struct gpu_clock *clock)
{
    if (clock->tracker)
        clock_tracker_free(clock->tracker);
    VEC_FREE(&clock->readings);
}
