/* coverage_sweep NOISE_W: how often 95% intervals hold for work that alternates within about one
 * reading period, on each kind of simulated sensor. It takes a few minutes. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "simulation/trial.h"

#define SEEDS 32

static const struct sensor_case {
    const char *name;
    enum simulated_sensor sensor;
    double period_s, smoothing_s;
} sensors[] = {
    {"H100", SENSOR_CONVERTER, 0.02},
    {"exponential", SENSOR_EXPONENTIAL, 0.02},
    {"box of 20 ms in 20", SENSOR_BOX, 0.02, 0.02},
    {"box of 25 ms in 100", SENSOR_BOX, 0.1, 0.025},
    {"box of 100 ms in 100", SENSOR_BOX, 0.1, 0.1},
    {"counter", SENSOR_COUNTER, 0.02},
};

/* So many kernels or regions take turns, each for about so many reading periods. */
struct turns {
    size_t count;
    double periods;
};

static const struct turns kernel_turns[] = {
    {2, 0.125}, {2, 0.3}, {3, 0.075}, {6, 0.05}, {2, 0.035}};
static const struct turns region_turns[] = {{2, 0.6}, {3, 0.4}, {8, 0.2}, {3, 1}, {4, 1.5}};

static double covered_share(const struct sensor_case *sensor, struct turns turns, bool of_regions,
                            double noise_w)
{
    struct outcome outcome = {0};
    for (unsigned seed = 1; seed <= SEEDS; seed++) {
        double period_s = sensor->period_s, spread = fmod(seed * 0.618, 1);
        struct simulation simulation = {.seed = seed,
                                        .order = ORDER_LOOP,
                                        .sensor = sensor->sensor,
                                        .period_s = period_s,
                                        .smoothing_s = sensor->smoothing_s,
                                        .noise_w = noise_w};
        if (of_regions) {
            simulation.seconds = 300 * period_s;
            simulation.kernel_count = 1;
            simulation.kernel_us = 1e6 * period_s / 40;
            simulation.region_count = turns.count;
            simulation.region_s = turns.periods * period_s * (0.7 + 0.6 * spread);
        } else {
            simulation.seconds = 400 * period_s;
            simulation.kernel_count = turns.count;
            simulation.kernel_us = 1e6 * turns.periods * period_s;
            simulation.wait_s = period_s * (0.4 + 2.2 * spread);
        }
        profile_free(trial_run(simulation, &outcome));
    }
    return of_regions ? outcome.regions.covered / outcome.regions.count
                      : outcome.covered / outcome.kernels;
}

static void print_table(const struct turns *turns, size_t count, bool of_regions, double noise_w)
{
    printf("\n%-24s", of_regions ? "regions of one kernel" : "kernels between waits");
    for (size_t i = 0; i < count; i++)
        printf("  %zu x %.3f T", turns[i].count, turns[i].periods);
    for (size_t s = 0; s < COUNT_OF(sensors); s++) {
        printf("\n%-24s", sensors[s].name);
        for (size_t i = 0; i < count; i++)
            printf("%12.0f%%", 100 * covered_share(&sensors[s], turns[i], of_regions, noise_w));
    }
    putchar('\n');
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    double noise_w = strtod(argv[1], NULL);
    print_table(kernel_turns, COUNT_OF(kernel_turns), false, noise_w);
    print_table(region_turns, COUNT_OF(region_turns), true, noise_w);
}
