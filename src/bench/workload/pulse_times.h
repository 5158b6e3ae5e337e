/* A random sequence of on and off times, for identifying the sensor's response. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct pulse_train {
    uint64_t random;
    /* Adds longer steps for slow sensors, and bursts of pulses shorter than a converter's period,
     * to the steps of tens of milliseconds. */
    bool thorough;
    double fast_burst_left_s;
};

struct on_and_off {
    double on_s, off_s;
};

struct on_and_off pulse_train_next(struct pulse_train *train);
