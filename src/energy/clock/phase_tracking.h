#pragma once

#include "energy/model/fit.h"

/* Gives `response` the rate, and the path of the phase, that best explain the fitted readings with
 * the fit's watts. Returns the gain in log likelihood over seeing all power evenly. */
double clock_track_phase(const struct fit *fit, double rate_hz, struct response *response);
