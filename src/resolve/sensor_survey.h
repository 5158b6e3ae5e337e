/* A pass over only a host's samples: what each sensor measured, and which make up the total. */
#pragma once

#include "resolve/host_info.h"

/* Returns false if it gave up at the deadline, a monotonic time that is 0 for none. */
bool sensor_survey(struct host_info *info, int64_t deadline_ns);
