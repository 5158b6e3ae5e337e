/* What the wrappers are generated from, and what scripts/wrappers/interfaces.py has them call. */
#pragma once

#define __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>

#define HIP_LIBRARY "libamdhip64"

/* AMD's libraries launch through this. Only a C++ header declares it, with C's linkage from ROCm 6
 * on and with C++'s before. */
#define EXT_MODULE_LAUNCH(name)                                                                    \
    hipError_t name(hipFunction_t f, uint32_t globalWorkSizeX, uint32_t globalWorkSizeY,           \
                    uint32_t globalWorkSizeZ, uint32_t localWorkSizeX, uint32_t localWorkSizeY,    \
                    uint32_t localWorkSizeZ, size_t sharedMemBytes, hipStream_t hStream,           \
                    void **kernelParams, void **extra, hipEvent_t startEvent,                      \
                    hipEvent_t stopEvent, uint32_t flags)
EXT_MODULE_LAUNCH(hipExtModuleLaunchKernel);
EXT_MODULE_LAUNCH(
    _Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j);

const char *hip_copy_name(hipMemcpyKind kind);
