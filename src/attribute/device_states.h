#pragma once

#include "energy/estimator.h"
#include "resolve/host_info.h"

typedef VEC(struct state_change) state_vec;

/* What a sensor's device was doing between launches. The sensor must have seen its samples. */
state_vec states_of(const struct host_info *info, uint32_t sensor);
