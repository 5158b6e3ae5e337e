/* One window of one device, as the fit sees it. Times are seconds from the window's beginning. */
#pragma once

#include "base/vec.h"
#include "energy/model/prior.h"

#define MAX_COLUMNS 100
#define IDLE_COLUMN 0

/* For this long, a column's power counts `height` times. */
struct pulse {
    double start_s, end_s;
    float height;
    uint32_t column;
};

struct observation {
    double stamp_s;
    double dejittered_s; /* the stamp, moved onto the driver's own beat where it has one */
    double watts;
    double span_s;               /* a counter's reading is the mean of this long; else 0 */
    double log_clock_ratio;      /* against the window's usual clock */
    double temperature_offset_k; /* against its usual temperature */
    bool usable;                 /* near a launch, and all launches there are known */
};

struct fit_problem {
    double first_s, last_s; /* what the pulses cover, margins included */
    double period_s;        /* between readings */
    double limit_w;
    double median_mhz; /* the SM clock, or 0 */
    bool periodic;
    bool fixed_order; /* many launches follow the same other kernel as the time before */
    bool shared;      /* another process has the device between the launches */
    VEC(struct observation) readings;
    VEC(struct pulse) pulses; /* by start */
    size_t column_count;
    struct prior prior;
};
