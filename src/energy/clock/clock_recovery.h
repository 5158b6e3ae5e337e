/* Locks a fit to the rate and phase of the sensor's converter, where the readings show them. */
#pragma once

#include "energy/model/fit_state.h"
#include "energy/model/sensor_state.h"

/* Takes the best fit without a converter clock. Replaces it with a locked fit if one passes
 * validation, and returns whether it did. */
bool clock_recover(struct fit *fit, struct sensor_state *sensor);
