/* An OpenMP program. With an argument it imitates an offloading runtime, since the tests have
 * none. */
#include <dlfcn.h>
#include <omp-tools.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "ergtrace.h"

__attribute__((noinline)) static int relax(void)
{
    int threads = 0;
#pragma omp parallel num_threads(3) reduction(+ : threads)
    {
        clock_sleep_ns(2 * NS_PER_MS);
#pragma omp barrier
        threads++;
    }
    return threads;
}

static ompt_callback_t callbacks[64];

static ompt_set_result_t set_callback(ompt_callbacks_t event, ompt_callback_t callback)
{
    callbacks[event] = callback;
    return ompt_set_always;
}

static ompt_interface_fn_t look_up(const char *name)
{
    return (ompt_interface_fn_t)set_callback;
}

__attribute__((noinline)) static void target(void)
{
    ompt_callback_target_t tell = (ompt_callback_target_t)callbacks[ompt_callback_target];
    tell(ompt_target, ompt_scope_begin, 0, NULL, 1, __builtin_return_address(0));
    ((ompt_callback_target_data_op_t)callbacks[ompt_callback_target_data_op])(
        1, 2, ompt_target_data_transfer_to_device, NULL, -1, NULL, 0, 4096, NULL);
    tell(ompt_target, ompt_scope_end, 0, NULL, 1, __builtin_return_address(0));
}

__attribute__((noinline)) static void offload(void)
{
    ompt_start_tool_result_t *(*start)(unsigned, const char *) =
        dlsym(dlopen(getenv("OMP_TOOL_LIBRARIES"), RTLD_NOW), "ompt_start_tool");
    start(201811, "fake")->initialize(look_up, 0, NULL);
    target(); /* the construct */
    puts("offloaded");
}

int main(int argc, char **argv)
{
    int threads = 0;
    if (argc > 1) {
        offload();
        return 0;
    }
    ergtrace_region_begin("solve");
    for (int i = 0; i < 10; i++)
        threads += relax();
    ergtrace_region_end();
    printf("%d\n", threads);
}
