/* The workload that the OpenCL, Level Zero and HIP programs share, so that one test fits all. */
#pragma once

#include "ergtrace.h"
#include "programs/check.h"

#define BURSTS 30

static const char *const burst_kernels[] = {"hot@400", "cool@100"};

/* Each burst has launches of a millisecond, in a region of its kernel's own. */
__attribute__((noinline)) static void run_bursts(void (*launch)(int kernel, unsigned duration_us),
                                                 void (*wait)(void))
{
    for (int burst = 0; burst < BURSTS; burst++) {
        ergtrace_region_begin(burst % 2 ? "cooling" : "heating");
        for (int i = 0; i < 30 + burst / 2 * 7 % 30; i++)
            launch(burst % 2, 1000);
        ergtrace_region_end();
        if (burst % 3 == 2)
            wait();
    }
}
