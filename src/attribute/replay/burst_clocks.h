/* The SM clocks that bursts read on the GPU. */
#pragma once

#include "attribute/replay/bursts.h"
#include "energy/estimator.h"

/* Puts them on the scale of `driver_mhz`, the sensor's readings of the clock in order of time. */
void burst_clocks_rescale(struct bursts *bursts, uint32_t sensor, const reading_vec *driver_mhz);
/* Whether the clock differs from burst to burst, as it does at the power limit. */
bool burst_clocks_vary(const struct bursts *bursts, uint32_t sensor);
