#pragma once

#include "power/sensor_stats.h"
#include "report/profile.h"

/* Notes what went wrong with one sensor's readings. After sensor_roles_assign(). */
void diagnose_sensor(struct profile *profile, const struct sensor_stats *sensor, const char *name);
