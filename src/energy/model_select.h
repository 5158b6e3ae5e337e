/* Fits one window: chooses the sensor's response, and decides whether it has a converter clock. */
#pragma once

#include "base/hardware/calibration.h"
#include "energy/model/fit_state.h"
#include "energy/model/sensor_state.h"

#define FIXED_ORDER_BLUR 0.2 /* reading periods */

/* Starts a zeroed state from a saved response, ignoring values that are out of range. */
void sensor_state_init(struct sensor_state *sensor, const struct known_response *saved,
                       double period_s);

/* Leaves the fit at its best model, with the precision of a step in which all parameters were
 * free. Sets each column's error from other responses that fit about as well. */
void model_select(struct fit *fit, struct sensor_state *sensor, double *response_sd_w);
/* Whether the chosen response rests on this window alone, and is not the one that was expected.
 * It never is on a shared device, where a rival could match the other process by chance.
 * `before` is the state that model_select() was given. */
bool model_select_is_unfamiliar(const struct fit *fit, const struct sensor_state *before);
/* Gives the responses that span the known sensors, by index. Returns false after the last. */
bool model_select_rival(size_t index, const struct fit_problem *problem, struct response *rival);
