/* Statistics of readings, which are in order of time. Each gives NaN where they say nothing. */
#pragma once

#include "base/span.h"
#include "energy/estimator.h"
#include "power/sensor_stats.h"

struct power_statistics {
    double mean_w; /* over time */
    double sd_w, min_w, max_w, readings;
};

/* What is left after that share has been cut off each end. */
struct span span_trimmed(struct span span, double share);

/* The index of the first reading at or after a time. */
size_t series_find(const reading_vec *series, int64_t t_ns);
/* Between the readings around that time. */
double series_at(const reading_vec *series, int64_t t_ns);
struct power_statistics series_power(const reading_vec *watts, struct span span);
/* The mean of a value that holds until the next reading. */
double series_level(const reading_vec *series, struct span span);
/* The usual time between new values. */
double series_period_s(const reading_vec *series, struct span span);
/* Moves the readings that were stamped late back to their beat, if they keep one. */
void series_restore_beat(reading_vec *series, double period_s);
