#include "bench/workload/pulse_train.h"

#include <math.h>

#include "base/stats/random.h"

#define CHATTER_S 0.35
#define CHATTER_CHANCE 0.6

/* Each octave is as likely as any other. */
static double draw_s(struct pulse_train *train, double shortest_s, double longest_s)
{
    return shortest_s * pow(longest_s / shortest_s, random_unit(&train->random));
}

static struct on_and_off draw_pulse(struct pulse_train *train, double shortest_s, double longest_s)
{
    double on_s = draw_s(train, shortest_s, longest_s);
    return (struct on_and_off){on_s, draw_s(train, shortest_s, longest_s)};
}

struct on_and_off pulse_train_next(struct pulse_train *train)
{
    if (!train->thorough)
        return draw_pulse(train, 0.008, 0.1);
    if (train->chatter_left_s > 0) {
        struct on_and_off pulse = draw_pulse(train, 150e-6, 1e-3);
        train->chatter_left_s -= pulse.on_s + pulse.off_s;
        return pulse;
    }
    train->chatter_left_s = random_unit(&train->random) < CHATTER_CHANCE ? CHATTER_S : 0;
    return draw_pulse(train, 0.01, 0.3);
}
