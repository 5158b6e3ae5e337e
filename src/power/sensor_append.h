/* Adds up the statistics of one sensor over adjacent ranges of time. */
#pragma once

#include "power/sensor_stats.h"

/* `sum` starts with an empty range, and `part` is finished and follows it. The caller sets
 * `container`, and adds the histogram of watts to sensor_append_watts(). Returns false if the two
 * have different roles, so that their sum would not match the attributed energy. */
bool sensor_append(struct sensor_stats *sum, const struct sensor_stats *part);
void sensor_append_watts(struct sensor_stats *sum, const struct quantile_bin *bins, size_t count);
