/* Statistics of a time-ordered series of readings. Each is NaN where there are too few. */
#pragma once

#include "base/span.h"
#include "energy/estimator.h"
#include "power/sensor_stats.h"

struct power_statistics {
    double mean_w; /* over time */
    double sd_w, min_w, max_w, readings;
};

/* The span without `share` of its length at each end. */
struct span span_trimmed(struct span span, double share);

/* The index of the first reading at or after a time. */
size_t series_find(const reading_vec *series, int64_t t_ns);
/* The value at a time, interpolated linearly. */
double series_at(const reading_vec *series, int64_t t_ns);
struct power_statistics series_power(const reading_vec *watts, struct span span);
/* The time-weighted mean of a value that holds until the next reading. */
double series_level(const reading_vec *series, struct span span);
/* The usual time between new values. */
double series_period_s(const reading_vec *series, struct span span);
/* Moves late timestamps back to the sensor's regular grid, if it has one. */
void series_dejitter(reading_vec *series, double period_s);
