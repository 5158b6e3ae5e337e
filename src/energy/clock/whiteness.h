#pragma once

#include <stddef.h>

/* The share of a series' variance that its own past does not predict: near 1 for white noise, and
 * near 0 for a few steady tones. */
double series_whiteness(const double *series, size_t count);
