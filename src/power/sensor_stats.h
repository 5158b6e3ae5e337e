/* One sensor's samples, summed up without any model. */
#pragma once

#include "base/hardware/channel.h"
#include "base/hardware/reading.h"
#include "base/hardware/sensor_info.h"
#include "base/span.h"
#include "base/stats/quantiles.h"

#define INTERVAL_BINS (64 * 64) /* 64 to a doubling */
/* NVML's power cap, hardware slowdown, both thermal slowdowns and the power brake. */
#define THROTTLING_BITS (0x4 | 0x8 | 0x20 | 0x40 | 0x80)

/* Turns the samples of one energy channel into readings, leaving out the impossible. */
struct sample_filter {
    struct reading last;
    int64_t last_value;
    double last_watts;
    int64_t accepted, impossible;
};

struct energy_source {
    struct sample_filter filter;
    struct reading first;
    int64_t readings; /* this and what follows are of the range */
    double joules, opening_w, peak_w;
    double stood_s; /* for which a counter froze, before it went on from the same value */
    struct interval_bin {
        double seconds;
        int64_t count;
        double largest_step_w;
    } * intervals;          /* a histogram */
    struct quantiles watts; /* by time */
    /* A counter's power is taken over windows, or the jitter of its reads would pass for peaks. */
    struct {
        struct reading from;
        int steps;
        struct reading last_watts; /* of the window before, at its middle */
        double ramp_w_per_s;
    } window;
};

/* A value that holds until the next one. */
struct level {
    struct sample last;
    double seconds, integral, peak;
};

/* Where a sensor stands in its host's total. */
enum sensor_role {
    SENSOR_NO_READINGS, /* it gave no energy */
    SENSOR_COUNTED,
    SENSOR_CONTAINED,       /* a counted sensor includes it */
    SENSOR_DUPLICATE,       /* another sensor measures the same thing */
    SENSOR_UNUSED,          /* a GPU that the program did not use, or what goes with one */
    SENSOR_BELOW_PARTS,     /* it read less than the sensors that it should include */
    SENSOR_OVERLAP_UNKNOWN, /* what it overlaps is not known */
};

struct sensor_stats {
    struct sensor_info info;
    struct span range; /* of the report */
    struct energy_source sources[ENERGY_CHANNEL_COUNT];
    struct level clock_mhz, temperature_c, throttled;
    span_vec shared; /* when other processes used the device */
    int64_t failed_reads;
    bool unused; /* a GPU that the program left alone */

    /* Set by sensor_stats_finish(). */
    bool has_energy;
    enum channel best;
    struct span covered; /* the part of the range that the best source covers */
    double period_s, gap_s;
    double peak_w, p99_w, ramp_w_per_s;       /* NaN without energy */
    double counter_joules, counter_tolerance; /* NaN without a second opinion */

    /* Set by sensor_roles_assign(). */
    enum sensor_role role;
    const struct sensor_stats *container; /* the counted one that includes it, or NULL */
};

enum reading_kind reading_kind_of(enum channel channel);
/* The energy channels in order of preference. */
enum channel energy_channel_ranked(const struct sensor_info *info, size_t rank);
bool sample_filter_apply(struct sample_filter *filter, const struct sensor_info *info,
                         enum channel channel, struct sample sample, struct reading *reading);

void sensor_stats_add(struct sensor_stats *sensor, enum channel channel, struct sample sample);
void sensor_stats_finish(struct sensor_stats *sensor);
/* Most of its memory, which only concluding needs. */
void sensor_stats_drop_histograms(struct sensor_stats *sensor);
/* Of the range, from the best source; NaN without one. */
double sensor_stats_joules(const struct sensor_stats *sensor);
double sensor_stats_watts(const struct sensor_stats *sensor);
/* NaN for a sensor that does not say. */
double sensor_stats_throttled_s(const struct sensor_stats *sensor);
void sensor_stats_free(struct sensor_stats *sensor);
