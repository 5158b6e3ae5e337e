/* The table of sensor back ends. */
#pragma once

#include "sensor/sensor.h"

/* Where two measure the same thing, the earlier one is used. */
extern const struct sensor_backend *const sensor_backends[];
extern const size_t sensor_backend_count;
