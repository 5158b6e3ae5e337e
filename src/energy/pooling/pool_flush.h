/* Solves a pool, and gives its measured energy to the kernels and the idle states. */
#pragma once

#include "energy/pooling/pool.h"

/* Writes the kernels' energy to the ledger and the idle energy to `device`, and empties the
 * pool. */
void pool_flush(struct pool *pool, struct classes *classes, const struct estimator_config *config,
                double idle_w, struct device_fit *device);
