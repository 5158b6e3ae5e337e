/* Closed ranges of time. Unlike a span, a range includes its end, so one reading makes a range. */
#pragma once

#include "base/clock.h"
#include "base/memory.h"

struct time_range {
    int64_t from_ns, until_ns;
};

#define EMPTY_RANGE ((struct time_range){TIME_MAX_NS, TIME_MIN_NS})

static inline bool range_exists(struct time_range range)
{
    return range.from_ns <= range.until_ns;
}

static inline struct time_range range_hull(struct time_range a, struct time_range b)
{
    return (struct time_range){MIN(a.from_ns, b.from_ns), MAX(a.until_ns, b.until_ns)};
}

static inline struct time_range range_intersection(struct time_range a, struct time_range b)
{
    return (struct time_range){MAX(a.from_ns, b.from_ns), MIN(a.until_ns, b.until_ns)};
}

static inline struct time_range range_shifted(struct time_range range, int64_t by_ns)
{
    return range_exists(range) ? (struct time_range){range.from_ns + by_ns, range.until_ns + by_ns}
                               : range;
}

static inline int64_t range_length_ns(struct time_range range)
{
    return range_exists(range) ? range.until_ns - range.from_ns : 0;
}
