/* Measures how unpredictable a series is from its own past. */
#pragma once

#include <stddef.h>

/* The share of the variance that an autoregression does not predict: near 1 for white noise, and
 * near 0 for a few steady tones. A series too short to judge gives 0. */
double series_whiteness(const double *series, size_t count);
