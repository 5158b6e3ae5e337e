/* A HIP program for the fake runtime, whose argument names what it does. */
#define __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>

#include "base/clock.h"
#include "base/text.h"
#include "programs/bursts.h"

static void launch(int kernel, unsigned blocks)
{
    CHECK(hipLaunchKernel(burst_kernels[kernel], (dim3){blocks, 1, 1}, (dim3){64, 2, 1}, NULL, 0,
                          NULL));
}

static void wait(void)
{
    CHECK(hipDeviceSynchronize());
}

static void everything(void)
{
    void *kept, *freed;
    CHECK(hipMalloc(&kept, 1000000) || hipMalloc(&freed, 2000000) || hipFree(freed));
    CHECK(hipMalloc(&freed, (size_t)1 << 40) != hipErrorOutOfMemory);
    CHECK(hipMemcpyAsync(kept, "", 1000000, hipMemcpyHostToDevice, NULL));
    CHECK(hipMemsetD32(kept, 0, 1000));
    CHECK(hipLaunchKernel(NULL, (dim3){1}, (dim3){1}, NULL, 0, NULL) == hipSuccess);
    CHECK(hipModuleLaunchKernel((hipFunction_t) "_Z4longPf", 100000, 1, 1, 32, 1, 1, 0, NULL, NULL,
                                NULL));

    /* The probe still polls that kernel during this capture. */
    hipGraph_t graph;
    CHECK(hipStreamBeginCapture(NULL, hipStreamCaptureModeGlobal));
    launch(0, 100);
    clock_sleep_ns(60 * NS_PER_MS);
    CHECK(hipStreamEndCapture(NULL, &graph));
    CHECK(hipGraphLaunch((hipGraphExec_t)graph, NULL));

    CHECK(hipDeviceReset());
    launch(1, 2000);
    wait();
}

int main(int argc, char **argv)
{
    if (text_equal(argv[1], "bursts"))
        run_bursts(launch, wait);
    else if (text_equal(argv[1], "everything"))
        everything();
    else
        printf("%d\n", hipMalloc(NULL, (size_t)1 << 40));
}
