#include "sensor/registry.h"

extern const struct sensor_backend nvml_backend, amdsmi_backend, rocm_smi_backend,
    level_zero_backend, powercap_backend, perf_backend, cray_backend, hwmon_backend,
    variorum_backend, papi_backend;

const struct sensor_backend *const sensor_backends[] = {
    &nvml_backend, &amdsmi_backend, &rocm_smi_backend, &level_zero_backend, &powercap_backend,
    &perf_backend, &cray_backend,   &hwmon_backend,    &variorum_backend,   &papi_backend,
};
const size_t sensor_backend_count = COUNT_OF(sensor_backends);
