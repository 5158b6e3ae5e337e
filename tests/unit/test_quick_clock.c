#include <time.h>

#include "unit/unit.h"

static struct timespec delay;

/* As if the thread lost its core right after a reading. */
static int read_and_stall(clockid_t clock, struct timespec *now)
{
    int result = clock_gettime(clock, now);
    if (delay.tv_nsec)
        nanosleep(&delay, NULL);
    delay.tv_nsec = 0;
    return result;
}

#define clock_gettime read_and_stall
#include "probe/support/quick_clock.h"

TEST(a_stall_leaves_the_clock_right)
{
    struct quick_clock clock = {0};
    for (int i = 0; i < 3; i++) {
        clock_sleep_ns(2 * NS_PER_MS);
        quick_clock_ns(&clock);
    }
    clock_sleep_ns(50 * NS_PER_MS);
    delay.tv_nsec = 5 * NS_PER_MS;
    quick_clock_ns(&clock);
    int64_t before_ns = clock_now_ns(), t_ns = quick_clock_ns(&clock), after_ns = clock_now_ns();
    assert_in_range(t_ns, before_ns - NS_PER_MS, after_ns + NS_PER_MS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_stall_leaves_the_clock_right)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
