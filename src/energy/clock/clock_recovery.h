#pragma once

#include "energy/model/fit.h"
#include "energy/model/sensor_state.h"

/* Given the best fit without a converter clock, replaces it by one with a clock if that predicts
 * held-out readings better, and only one phase does. Returns whether it did. */
bool clock_recover(struct fit *fit, struct sensor_state *sensor);
