#pragma once

#include "energy/model/fit.h"

#define MIN_CLOCK_HZ 150.0
#define MAX_CLOCK_HZ 4500.0

/* Rates at which a converter may be sampling, likeliest first, from a fit that assumed none.
 * Returns how many it wrote. */
size_t clock_search_rates(const struct fit *fit, double *rates_hz, size_t max_count);
