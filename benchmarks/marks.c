/* Measures the overhead of a region, a Kokkos loop and a call path. It needs no GPU:
 *
 *     ergtrace record -q --callpaths -o /tmp/marks.erg -- build/benchmarks/marks
 *
 * Marks come in bursts that the recorder can keep up with. Dropped marks would look too cheap. */
#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "ergtrace.h"

#define BURSTS 41
#define PAIRS 20000

static void (*begin_loop)(const char *label, uint32_t device, uint64_t *id);
static void (*end_loop)(uint64_t id);
static volatile int64_t sink;

static void two_clocks(void)
{
    sink = clock_now_ns();
    sink = clock_now_ns();
}

static void region(void)
{
    ergtrace_region_begin("update_boundaries");
    ergtrace_region_end();
}

static void nvtx_range(void)
{
    nvtxRangePushA("update_boundaries");
    nvtxRangePop();
}

static void kokkos_loop(void)
{
    uint64_t id;
    begin_loop("Solver::update_boundaries", 0, &id);
    end_loop(id);
}

static int compare(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

static double median_ns(void (*pair)(void))
{
    int64_t took_ns[BURSTS];
    for (size_t burst = 0; burst < BURSTS; burst++) {
        int64_t began_ns = clock_now_ns();
        for (int i = 0; i < PAIRS; i++)
            pair();
        took_ns[burst] = clock_now_ns() - began_ns;
        clock_sleep_ns(20 * NS_PER_MS);
    }
    qsort(took_ns, BURSTS, sizeof *took_ns, compare);
    int64_t median = took_ns[BURSTS / 2];
    return (double)median / PAIRS;
}

/* NOLINTNEXTLINE(misc-no-recursion): it makes a deep stack */
__attribute__((noinline)) static double at_depth(int frames)
{
    double ns = frames ? at_depth(frames - 1) : median_ns(kokkos_loop);
    sink = frames;
    return ns;
}

int main(void)
{
    const char *path = getenv("ERGTRACE_PROBE");
    void *probe = path ? dlopen(path, RTLD_NOW) : NULL;
    if (!probe) {
        fputs("run it under `ergtrace record --callpaths`\n", stderr);
        return 2;
    }
    begin_loop = dlsym(probe, "kokkosp_begin_parallel_for");
    end_loop = dlsym(probe, "kokkosp_end_parallel_for");
    double floor_ns = median_ns(two_clocks), loop_ns = median_ns(kokkos_loop);
    const struct {
        const char *name;
        double ns;
    } pairs[] = {{"reading the clock twice", floor_ns},
                 {"ergtrace.h begin and end", median_ns(region)},
                 {"NVTX push and pop", median_ns(nvtx_range)},
                 {"Kokkos begin and end", loop_ns}};
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        printf("%-26s %5.0f ns  %.2f times the clock\n", pairs[i].name, pairs[i].ns,
               pairs[i].ns / floor_ns);

    /* After initialisation, each Kokkos loop records its call path, as a launch does. */
    ((void (*)(int, uint64_t, uint32_t, void *))dlsym(probe, "kokkosp_init_library"))(0, 0, 0,
                                                                                      NULL);
    for (int frames = 10; frames <= 100; frames += 45)
        printf("a call path of %3d frames  %5.0f ns\n", frames, at_depth(frames) - loop_ns);
}
