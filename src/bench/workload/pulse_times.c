#include "bench/workload/pulse_times.h"

#include <math.h>

#include "base/stats/random.h"

#define FAST_BURST_S 0.35
#define FAST_BURST_CHANCE 0.6

/* A duration whose logarithm is uniformly distributed. */
static double log_uniform_s(struct pulse_train *train, double min_s, double max_s)
{
    return min_s * pow(max_s / min_s, random_unit(&train->random));
}

static struct on_and_off draw_pulse(struct pulse_train *train, double min_s, double max_s)
{
    double on_s = log_uniform_s(train, min_s, max_s);
    return (struct on_and_off){on_s, log_uniform_s(train, min_s, max_s)};
}

struct on_and_off pulse_train_next(struct pulse_train *train)
{
    if (!train->thorough)
        return draw_pulse(train, 0.008, 0.1);
    if (train->fast_burst_left_s > 0) {
        struct on_and_off pulse = draw_pulse(train, 150e-6, 1e-3);
        train->fast_burst_left_s -= pulse.on_s + pulse.off_s;
        return pulse;
    }
    train->fast_burst_left_s = random_unit(&train->random) < FAST_BURST_CHANCE ? FAST_BURST_S : 0;
    return draw_pulse(train, 0.01, 0.3);
}
