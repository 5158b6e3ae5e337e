/* Which of a host's sensors add up to its energy, with every joule counted once. */
#pragma once

#include "base/units.h"
#include "power/sensor_stats.h"

/* Sets the standing and the container of each sensor, after sensor_stats_finish(). */
void sensor_roles_assign(struct sensor_stats *sensors, size_t count);
/* For a reader: "counted", "in cpu0", "unused". */
struct formatted sensor_role_text(const struct sensor_stats *sensor);
/* Whether the sensor is one of the GPUs, packages and memories into which the total divides: these
 * do not overlap, and each is counted or lies within a sensor that is. */
bool sensor_is_part(const struct sensor_stats *sensors, size_t count,
                    const struct sensor_stats *sensor);
