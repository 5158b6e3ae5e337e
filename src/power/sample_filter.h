/* Turns the samples of one energy channel into readings, and rejects the impossible ones. */
#pragma once

#include "base/hardware/channel.h"
#include "base/hardware/reading.h"
#include "base/hardware/sensor_info.h"

#define COUNTER_UPDATE_S 0.1 /* NVML's energy counter moves this often */

/* A zeroed filter is ready for use. */
struct sample_filter {
    struct reading last;       /* the last accepted reading */
    struct sample base;        /* of a counter: the sample that its next step starts from */
    bool is_estimated;         /* the step up to the last reading was filled in, and not measured */
    double last_watts;         /* for a counter, the mean since the reading before */
    double recent_w, recent_s; /* a counter's mean over about a second, and that time */
    int64_t accepted, impossible;
};

/* Returns whether the sample gave a reading, in watts or in cumulative joules. */
bool sample_filter_apply(struct sample_filter *filter, const struct sensor_info *info,
                         enum channel channel, struct sample sample, struct reading *reading);

static inline enum reading_kind reading_kind_of(enum channel channel)
{
    return channel == CHANNEL_ENERGY_MJ ? READING_JOULES : READING_WATTS;
}
