/* A sensor's power over time, with the same energy and the same peak as its statistics. */
#pragma once

#include "power/counter_window.h"
#include "power/sensor_stats.h"

struct power_point {
    struct reading reading; /* in watts, or in cumulative joules */
    double watts;           /* for a counter, the mean since the point before; NaN for its first */
};

typedef VEC(struct power_point) power_point_vec;

/* A zeroed curve is ready for use. */
struct power_curve {
    struct reading last;
    bool has_last;
    struct counter_windows windows;
    power_point_vec points;
    size_t ready; /* how many points are final; the caller consumes and removes them */
};

/* Adds a filtered reading from the best source of a sensor whose statistics are finished. */
void power_curve_add(struct power_curve *curve, const struct sensor_stats *sensor,
                     struct reading reading);
/* Makes all points ready. */
void power_curve_flush(struct power_curve *curve, const struct sensor_stats *sensor);
