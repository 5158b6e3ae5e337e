/* A board samples its power, so a few seconds of a step give its energy only to a few per cent. The
 * trace gives its times far better. If two versions run the same mix of kernels, this model prices
 * the busy time of both at the power that the first one drew. */
#pragma once

#include "diff/diff.h"

/* The change in an instance's energy. It is unknown unless it is real, the measured change is not,
 * and the two agree. The measured change must be in `diff->each`. */
struct change equal_power_change(const struct diff *diff);
