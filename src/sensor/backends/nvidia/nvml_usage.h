/* The processes of an NVIDIA GPU, and their utilization. */
#pragma once

#include "sensor/backends/nvidia/nvml_abi.h"
#include "sensor/sensor.h"

/* `since_ns` is the time of the previous reading, or 0. */
void nvml_read_usage(nv_device device, int64_t since_ns, struct gpu_usage *usage);
