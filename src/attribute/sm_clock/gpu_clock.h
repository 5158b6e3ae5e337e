/* Connects a GPU's resolved events to a clock tracker, and that to the estimator and the accounts.
 * A GPU whose clock never moved needs no tracker. */
#pragma once

#include "attribute/account.h"
#include "attribute/replay/bursts.h"
#include "attribute/sm_clock/clock_tracker.h"
#include "energy/estimator.h"
#include "resolve/event_sink.h"

#define DIP_RECOVERY_NS (300 * NS_PER_MS) /* after a load of --replay, the clock may be low */

/* A zeroed one knows no clock. */
struct gpu_clock {
    struct estimator *estimator;
    struct clock_tracker *tracker;
    bool throttled;       /* at some time; the estimator then gets its clock through the tracker */
    reading_vec readings; /* the driver's, while they wait for the tracker */
    size_t reading;       /* the index of the one that held last */
    struct reading last_given;
    struct span dip; /* the latest series of loads of --replay, and the recovery from it */

    const clock_sums_vec *sums; /* the tracker's, once it has finished */

    double constant_mhz; /* without a tracker; 0 if unknown */
    bool has_reasons;
};

/* The struct must not move afterwards. */
void gpu_clock_open(struct gpu_clock *clock, const struct host_info *info, uint32_t sensor,
                    struct estimator *estimator);
void gpu_clock_add_bursts(struct gpu_clock *clock, const struct bursts *bursts, uint32_t sensor);
/* Takes the samples of the SM clock and of the reasons for throttling. */
void gpu_clock_add_sample(struct gpu_clock *clock, const struct sample_event *sample);
/* Returns the argument for gpu_clock_add_launch(). It changes only `dip`, which nothing else uses,
 * so it may run on another thread than the other functions. */
struct clock_launch gpu_clock_count_launch(struct gpu_clock *clock,
                                           const struct launch_event *launch, enum launch_role role,
                                           struct accounts *accounts, uint32_t account);
void gpu_clock_add_launch(struct gpu_clock *clock, const struct clock_launch *launch);
/* Returns how far the estimator may advance, since it needs the clock first. */
int64_t gpu_clock_advance(struct gpu_clock *clock, int64_t complete_until_ns);
/* Call it before the estimator finishes. */
void gpu_clock_finish(struct gpu_clock *clock);
/* Adds the sums of a finished clock to the accounts. */
void gpu_clock_add_sums(const struct gpu_clock *clock, struct accounts *accounts);
void gpu_clock_close(struct gpu_clock *clock);

/* For a caller with a tracker of its own. The second is too slow to call for every launch. */
int64_t gpu_clock_period_ns(const struct sensor_stats *sensor);
enum clock_work gpu_clock_work_of(const struct launch_site *site);
