#include "record/injection/backends.h"

#include "base/memory.h"

const struct interface interfaces[] = {
    {"opencl", "OpenCL", "libOpenCL", "libergtrace-opencl.so", "opencl-c-headers", NULL,
     PROBE_HAS_OPENCL},
    {"level-zero", "Level Zero", "libze_loader", "libergtrace-level-zero.so", "libze-dev",
     "ZE_ENABLE_TRACING_LAYER", PROBE_HAS_LEVEL_ZERO},
    {"hip", "HIP", "libamdhip64", "libergtrace-hip.so", "libamdhip64-dev", NULL, PROBE_HAS_HIP},
};
const size_t interface_count = COUNT_OF(interfaces);
