/* When to switch the GPU on and off, so that the readings show how the sensor responds. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct pulse_train {
    uint64_t random;
    /* Besides steps of tens of milliseconds, there are longer ones for slow sensors, and spells of
     * pulses that are shorter than a converter's tick. */
    bool thorough;
    double chatter_left_s;
};

struct on_and_off {
    double on_s, off_s;
};

struct on_and_off pulse_train_next(struct pulse_train *train);
