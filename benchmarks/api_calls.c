/* Makes a cheap OpenCL call many times, for api_cost.py. With no arguments, it prints the CPU
 * nanoseconds per call in three cases: directly to the driver, through the loader, and between two
 * LTTng tracepoints. With THREADS and CALLS, each thread makes CALLS calls as fast as it can. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>
#include <pthread.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/memory.h"

#ifdef WITH_LTTNG
#define LTTNG_UST_TRACEPOINT_DEFINE
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#include "api_tracepoints.h"
#else
#define lttng_ust_tracepoint(...) (void)0
#endif

/* Calls come in bursts that the recorder can keep up with. Dropped calls would look too cheap. */
#define BURSTS 61
#define BURST_CALLS 10000

static cl_platform_id platform;
static volatile cl_int sink;

static void call_driver(void)
{
    size_t size;
    sink = (*(cl_icd_dispatch **)platform)
               ->clGetPlatformInfo(platform, CL_PLATFORM_NAME, 0, NULL, &size);
}

static void call_loader(void)
{
    size_t size;
    sink = clGetPlatformInfo(platform, CL_PLATFORM_NAME, 0, NULL, &size);
}

static void call_between_tracepoints(void)
{
    lttng_ust_tracepoint(api_calls, entry);
    call_driver();
    lttng_ust_tracepoint(api_calls, exit, sink);
}

static int compare(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

static void measure(void)
{
    void (*const ways[])(void) = {call_driver, call_loader, call_between_tracepoints};
    int64_t took_ns[COUNT_OF(ways)][BURSTS];
    for (size_t burst = 0; burst < BURSTS; burst++)
        for (size_t way = 0; way < COUNT_OF(ways); way++) {
            int64_t began_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
            for (int i = 0; i < BURST_CALLS; i++)
                ways[way]();
            took_ns[way][burst] = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;
            clock_sleep_ns(10 * NS_PER_MS);
        }
    for (size_t way = 0; way < COUNT_OF(ways); way++) {
        qsort(took_ns[way], BURSTS, sizeof(int64_t), compare);
        int64_t median_ns = took_ns[way][BURSTS / 2];
        printf("%.1f ", (double)median_ns / BURST_CALLS);
    }
    printf("%d\n", BURSTS * BURST_CALLS);
}

static void *flood(void *calls)
{
    for (long i = 0; i < *(long *)calls; i++)
        call_loader();
    return NULL;
}

int main(int argc, char **argv)
{
    if (clGetPlatformIDs(1, &platform, NULL) != CL_SUCCESS) {
        fputs("it needs an OpenCL driver, such as PoCL\n", stderr);
        return 1;
    }
    if (argc < 3) {
        measure();
        return 0;
    }
    pthread_t threads[64];
    size_t count = MIN(strtoul(argv[1], NULL, 10), COUNT_OF(threads));
    long calls = strtol(argv[2], NULL, 10);
    for (size_t i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, flood, &calls);
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}
