/* Compares dither pause lengths at a slowdown of 10%, on simulated tight loops of 20 s. */
#include <stdio.h>

#include "simulation/trial.h"

#define SEEDS 8

int main(void)
{
    static const double pauses_us[][2] = {{0, 100},   {0, 200}, {0, 300},   {0, 400},
                                          {100, 300}, {0, 800}, {300, 500}, {0, 1600}};
    static const struct {
        size_t kernels;
        double us;
    } loops[] = {{4, 100}, {12, 100}, {12, 30}, {40, 100}};
    printf("mean error and runs locked, for a loop of\n%-14s", "pauses");
    for (size_t l = 0; l < COUNT_OF(loops); l++)
        printf("  %2zu x %3.0f us", loops[l].kernels, loops[l].us);
    for (size_t p = 0; p < COUNT_OF(pauses_us); p++) {
        printf("\n%3.0f to %4.0f us", pauses_us[p][0], pauses_us[p][1]);
        for (size_t l = 0; l < COUNT_OF(loops); l++) {
            struct simulation simulation = {.seconds = 20,
                                            .order = ORDER_LOOP,
                                            .kernel_count = loops[l].kernels,
                                            .kernel_us = loops[l].us,
                                            .dither = 0.1,
                                            .shortest_pause_us = pauses_us[p][0],
                                            .longest_pause_us = pauses_us[p][1],
                                            .clock_wander_hz = 0.05,
                                            .noise_w = 2};
            struct outcome outcome = trials_run(simulation, SEEDS);
            printf("  %5.1f%%  %.0f/%d", 100 * outcome.error / outcome.kernels, outcome.locked,
                   SEEDS);
            fflush(stdout);
        }
    }
    puts("");
}
