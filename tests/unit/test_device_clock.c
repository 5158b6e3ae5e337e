#include "base/clock.h"
#include "base/stats/random.h"
#include "probe/device/device_clock.h"
#include "unit/unit.h"

static int64_t device_time(int64_t host_ns, double drift)
{
    return host_ns + (int64_t)((double)host_ns * drift) + 1700000000 * NS_PER_S;
}

/* A command that was queued at this time, by a call that is sometimes held up. */
static void queue_at(struct device_clock *clock, int64_t host_ns, double drift, uint64_t *random)
{
    int64_t device_ns = device_time(host_ns, drift),
            stall_ns = random_bits(random) % 20 ? 0 : NS_PER_MS;
    int64_t before_ns = host_ns - (int64_t)(random_bits(random) % 3000) - stall_ns;
    int64_t after_ns = host_ns + (int64_t)(random_bits(random) % 3000);
    device_clock_bound(
        clock, (struct clock_bounds){device_ns, before_ns - device_ns, after_ns - device_ns});
}

static double error_us(const struct device_clock *clock, int64_t host_ns, double drift)
{
    return (double)(device_clock_to_host(clock, device_time(host_ns, drift)) - host_ns) / 1e3;
}

TEST(it_follows_a_drifting_clock)
{
    for (int ppm = -200; ppm <= 200; ppm += 100) {
        struct device_clock clock = {0};
        uint64_t random = 1;
        for (int64_t t_ns = NS_PER_S; t_ns < 20 * NS_PER_S; t_ns += NS_PER_MS) {
            queue_at(&clock, t_ns, ppm * 1e-6, &random);
            if (t_ns > NS_PER_S + 10 * NS_PER_MS)
                assert_between(error_us(&clock, t_ns, ppm * 1e-6), -4, 4);
        }
    }
}

/* Without the drift, work that runs 5 s after it was queued would be 250 us off. */
TEST(work_far_down_a_queue_is_placed_by_the_drift)
{
    const double drift = 50e-6;
    struct device_clock clock = {0};
    uint64_t random = 2;
    for (int64_t batch_ns = NS_PER_S; batch_ns < 60 * NS_PER_S; batch_ns += 5 * NS_PER_S) {
        for (int i = 0; i < 1000; i++)
            queue_at(&clock, batch_ns + i * 10 * NS_PER_US, drift, &random);
        if (batch_ns > NS_PER_S)
            assert_between(error_us(&clock, batch_ns + 5 * NS_PER_S, drift), -5, 5);
    }
}

TEST(a_clock_that_is_set_is_followed_at_once)
{
    struct device_clock clock = {0};
    for (int64_t t_ns = 0; t_ns < 4 * NS_PER_S; t_ns += NS_PER_MS) {
        int64_t offset_ns = t_ns < 2 * NS_PER_S ? 0 : -60 * NS_PER_S, device_ns = t_ns - offset_ns;
        device_clock_bound(&clock, (struct clock_bounds){device_ns, offset_ns, offset_ns + 1000});
        assert_between(
            (double)(device_clock_to_host(&clock, device_ns + NS_PER_S) - t_ns - NS_PER_S), -2000,
            2000);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_follows_a_drifting_clock),
        cmocka_unit_test(work_far_down_a_queue_is_placed_by_the_drift),
        cmocka_unit_test(a_clock_that_is_set_is_followed_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
