/* Launches one kernel from two callers, three to one, and then keeps the CPU busy while the GPU has
 * nothing to do. Built without frame pointers. Tests find its lines by the comments. */
#include <cuda.h>
#include <stdio.h>

#include "base/clock.h"
#include "bench/cuda/kernel_abi.h"

#define APART __attribute__((noinline))

static volatile long after; /* prevents tail calls */

APART void launch(void)
{
    void *parameters[] = {&(struct bench_arguments){.rounds = 2000}};
    cuLaunchKernel((CUfunction) "k@300", 1, 1, 1, 1, 1, 1, 0, NULL, parameters, NULL); /* launch */
    after++;
}

static inline __attribute__((always_inline)) void inlined_helper(void)
{
    launch(); /* inlined call */
    after++;
}

APART void often(void)
{
    for (volatile int i = 0; i < 3; i++)
        inlined_helper(); /* helper call */
}

APART void seldom(void)
{
    launch();
    after++;
}

APART void prepare_input(void)
{
    int64_t began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID), spun_ns = 0;
    for (; spun_ns < 400 * NS_PER_MS; spun_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns)
        for (int i = 0; i < 100000; i++)
            after++;
    fprintf(stderr, "spun %f s\n", ns_to_s(spun_ns));
}

int main(void)
{
    CUcontext context;
    cuInit(0);
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxSetCurrent(context);
    for (int turn = 0; turn < 1000; turn++) {
        often();
        seldom();
    }
    cuCtxSynchronize();
    prepare_input();
    return (int)(after & 0);
}
