/* The table of sensor back ends. */
#pragma once

#include "sensor/sensor.h"

/* In order of preference, for two that measure the same hardware. */
extern const struct sensor_backend *const sensor_backends[];
extern const size_t sensor_backend_count;
