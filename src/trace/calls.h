/* Traced API calls: CUDA, OpenCL, Level Zero, HIP and OpenMP. */
#pragma once

#include <stdint.h>

/* These numbers are part of the format. */
enum call_flag {
    CALL_FAILED = 1,
    CALL_NESTED = 2, /* made by another traced call, as CUDA's runtime calls its driver */
    CALL_WAITS = 4,  /* it does nothing but synchronise */
    CALL_CREATES = 8,
    CALL_RETAINS = 16,
    CALL_RELEASES = 32,
    CALL_DEVICE_MEMORY = 64, /* the object that it creates occupies `bytes` of device memory */
    CALL_IN_CONSTRUCT =
        128, /* made by the program inside an OpenMP construct, whose time includes it */
};

/* What repeated calls have in common. It has no padding, so that it can be hashed as bytes. */
struct call_site {
    const char *text; /* "INTERFACE\tFUNCTION\tFLAGS\tRESULT\tKERNEL" */
    uint32_t process, thread;
};

/* `correlation`, `object` and `bytes` are 0 where they do not apply. */
struct api_call {
    int64_t start_ns, end_ns;
    uint64_t correlation; /* of the device work that it started */
    uint64_t object;      /* the handle that it creates, retains or releases */
    uint64_t bytes;       /* that it allocates, copies or fills */
};
