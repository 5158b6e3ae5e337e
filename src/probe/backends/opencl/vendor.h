/* What the wrappers are generated from, and what scripts/wrappers/interfaces.py has them call. */
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#define CL_USE_DEPRECATED_OPENCL_2_0_APIS
#define CL_USE_DEPRECATED_OPENCL_2_1_APIS
#define CL_USE_DEPRECATED_OPENCL_2_2_APIS
#include <CL/opencl.h>
/* The CUDA toolkit's OpenCL headers lack cl_layer.h. A build with those can attach only through the
 * shim. */
#if __has_include(<CL/cl_layer.h>)
#include <CL/cl_layer.h>
#endif

#define OPENCL_LIBRARY "libOpenCL"

size_t opencl_memory_bytes(cl_mem memory);
size_t opencl_pixel_bytes(cl_mem image);
