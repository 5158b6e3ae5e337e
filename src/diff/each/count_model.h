/* A board samples its power, so a few seconds of a step give its energy only to a few per cent. The
 * trace counts its launches and times its waits far better. This model gives each launch the time
 * that a launch of its kernel took before, at the mean power of all launches before. A launch that
 * takes another time may also draw another power, as at another clock, so a change of duration adds
 * only to the margin. */
#pragma once

#include "diff/diff.h"

/* The change in an instance's energy. It is unknown unless it is real, the measured change is not,
 * and the two agree. The measured change must be in `diff->each`. */
struct change count_model_change(const struct diff *diff);
