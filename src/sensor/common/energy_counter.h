/* Turns a hardware energy counter, which may wrap or misread, into cumulative millijoules. */
#pragma once

#include "sensor/sensor.h"

struct counter {
    double mj_per_tick;
    int64_t range; /* the ticks at which it wraps; 0 if it never does */

    bool started, doubting;
    struct sample last; /* in ticks */
    double wrapped_mj;
};

/* Passes on the reading. A decrease that no wrap explains is a failed read the first time. If it
 * lasts it is passed on as it is, and whoever adds up the energy bridges it and says so. */
void counter_put(struct counter *counter, int64_t ticks, const struct sample_sink *sink);
