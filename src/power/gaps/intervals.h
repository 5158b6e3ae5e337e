/* The times between one channel's readings: their usual length, and the long ones. */
#pragma once

#include "base/hardware/channel.h"
#include "base/hardware/reading.h"
#include "base/span.h"

#define POLLED_REPEAT_S 1.5 /* a polled value that does not change is logged once a second */
#define GAP_PERIODS 8.0     /* an interval of this many usual periods is a gap */

struct interval {
    struct reading from, until;
    int64_t silent_ns; /* since the last sample, which for a counter may have been a repeat */
    bool estimated;    /* a counter fell or jumped, so this step of it is not measured */
};

/* A zeroed one is ready for use. */
struct intervals {
    struct interval_bin *bins;
    VEC(struct interval) longest; /* in order of time; any of them may turn out to be a gap */
    int64_t floor_ns;             /* rises to keep `longest` bounded */
};

struct interval_summary {
    double period_s;    /* the median in the range, unless that is a gap */
    double gap_after_s; /* a longer interval is a gap; it does not depend on the range */
    double gap_s;       /* within the range */
};

void intervals_add(struct intervals *intervals, enum channel channel, struct span range,
                   struct interval interval);
struct interval_summary intervals_summarise(const struct intervals *intervals,
                                            enum channel channel);
/* Of power readings in the range. Intervals under `shortest_s` count as that long. */
double intervals_steepest_w_per_s(const struct intervals *intervals, double shortest_s);
void intervals_free(struct intervals *intervals);
