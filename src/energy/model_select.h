/* Finds the model of one window: which response the sensor has, and whether a converter clock can
 * be locked on to. */
#pragma once

#include "base/hardware/calibration.h"
#include "energy/model/fit.h"
#include "energy/model/sensor_state.h"

/* Takes over what is plausible of a saved response. */
void sensor_state_init(struct sensor_state *sensor, const struct known_response *saved,
                       double period_s);

/* Leaves the fit at its best model, after a step with everything free. */
void model_select(struct fit *fit, struct sensor_state *sensor);
