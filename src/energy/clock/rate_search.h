/* Finds candidates for the converter's rate in the residuals of a fit without a clock. */
#pragma once

#include "energy/model/fit_state.h"

#define MIN_CLOCK_HZ 150.0
#define MAX_CLOCK_HZ 4500.0

/* Writes the candidates, the most likely first, and returns their number. */
size_t clock_search_rates(const struct fit *fit, double *rates_hz, size_t max_count);
