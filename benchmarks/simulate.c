/* simulate SECONDS FOLDER [RATE]: generates a recording of a dithered loop of about that many
 * launches a second (10,000). */
#include <stdio.h>
#include <stdlib.h>

#include "simulation/simulation.h"

int main(int argc, char **argv)
{
    if (argc != 3 && argc != 4)
        return 2;
    struct simulation simulation = {.seed = 1,
                                    .seconds = strtod(argv[1], NULL),
                                    .order = ORDER_LOOP,
                                    .kernel_count = 80,
                                    .kernel_us = argc > 3 ? 88e4 / strtod(argv[3], NULL) : 88,
                                    .dither = 0.1,
                                    .clock_wander_hz = 0.05,
                                    .noise_w = 2};
    struct simulated_truth truth = simulate(simulation, argv[2]);
    printf("%llu\n", (unsigned long long)truth.launches);
    free(truth.joules);
}
