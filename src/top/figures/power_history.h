/* Reads the power that `top` draws, from the curves that the sensors' joules come from. */
#pragma once

#include "top/figures/snapshot.h"
#include "trace/reader.h"

/* `span` counts from the start of the run. A step in which a sensor has no readings is NaN. */
void power_history_read(struct power_history *history, struct recording *recording,
                        struct span span);
