/* Turns a hardware energy counter, which may wrap or misread, into cumulative millijoules. */
#pragma once

#include "sensor/sensor.h"

struct counter {
    double mj_per_tick;
    int64_t range; /* the ticks at which it wraps; 0 if it never does */

    bool started, decrease_pending;
    struct sample last; /* in ticks */
    double wrapped_mj;
};

/* Emits the reading. A decrease that no wrap explains counts as a failed read the first time. If it
 * persists it is emitted unchanged, and the analysis bridges the reset and reports it. */
void counter_put(struct counter *counter, int64_t ticks, const struct sample_sink *sink);
