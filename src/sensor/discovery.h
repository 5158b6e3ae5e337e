/* Finds and opens the sensors that the user selected, over all back ends. */
#pragma once

#include "sensor/registry.h"

/* A choice lists back ends, kinds and labels, as in "nvml,dram,cpu0". NULL is the usual ones. */
bool sensor_selection_is_valid(const char *selection, struct error *error);
/* Opens the chosen sensors. `warnings` tells of those that the user would miss, and `why_none` is
 * set if there are none at all. */
void sensors_discover(const char *selection, sensor_vec *sensors, string_vec *warnings,
                      struct error *why_none);
/* One step of that: appends all that one back end finds, with those that repeat earlier sensors
 * marked. The result holds only the obstacle. */
struct discovery sensors_add_backend(const struct sensor_backend *backend, const char *selection,
                                     sensor_vec *sensors);
void sensors_free(sensor_vec *sensors);
