/* Diagnoses what went wrong with one sensor's readings. */
#pragma once

#include "base/diagnostics/diagnostics.h"
#include "power/sensor_stats.h"

/* Call it after sensor_roles_assign(). `optional` means that no figure is wrong without this
 * sensor, so a stuck counter is only informational. */
void sensor_check(struct diagnostics *notes, const struct sensor_stats *sensor, const char *name,
                  bool optional);
