/* Finds and opens the sensors that the user selected, over all back ends. */
#pragma once

#include "sensor/registry.h"

/* A selection lists back ends, kinds and labels, as in "nvml,dram,cpu0". NULL is the default. */
bool sensor_selection_is_valid(const char *selection, struct error *error);
/* Opens the selected sensors. `warnings` gets a line for each problem that the user should know of,
 * and `why_none` is set if no sensor was opened. */
void sensors_discover(const char *selection, sensor_vec *sensors, string_vec *warnings,
                      struct error *why_none);
/* Appends all the sensors of one back end, and marks those that duplicate earlier ones. Only
 * `error` and `denied` are valid in the result. */
struct discovery sensors_add_backend(const struct sensor_backend *backend, const char *selection,
                                     sensor_vec *sensors);
void sensors_free(sensor_vec *sensors);
