/* A sensor's readings, and their integration into the measured energy that a report's rows add up
 * to. */
#pragma once

#include "base/clock.h"
#include "base/memory.h"

enum reading_kind {
    READING_WATTS,
    READING_JOULES, /* a cumulative counter */
};

struct reading {
    int64_t t_ns;
    double value;
};

/* By time, for qsort(). */
static inline int reading_compare(const void *a, const void *b)
{
    return COMPARE(((const struct reading *)a)->t_ns, ((const struct reading *)b)->t_ns);
}

/* The energy between two consecutive readings, interpolated linearly and clipped to the given
 * times. */
static inline double joules_between(enum reading_kind kind, struct reading a, struct reading b,
                                    int64_t from_ns, int64_t until_ns)
{
    from_ns = MAX(from_ns, a.t_ns);
    until_ns = MIN(until_ns, b.t_ns);
    if (until_ns <= from_ns)
        return 0;
    double seconds = ns_to_s(until_ns - from_ns);
    double slope = (b.value - a.value) / ns_to_s(b.t_ns - a.t_ns);
    if (kind == READING_JOULES)
        return slope * seconds;
    return (a.value + slope * (ns_to_s(from_ns - a.t_ns) + seconds / 2)) * seconds;
}
