/* Follows the converter's phase through a window, for a given rate. */
#pragma once

#include "energy/model/fit_state.h"

/* Sets `response` to the rate, and to the phase that best explains the fitted readings at the fit's
 * watts. Returns the gain in log likelihood over a model without aliasing. */
double clock_track_phase(const struct fit *fit, double rate_hz, struct response *response);
