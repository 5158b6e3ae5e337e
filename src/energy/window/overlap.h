/* Shares a device's time among overlapping launches, and finds the gaps between launches. */
#pragma once

#include "energy/window/launch_classes.h"

/* Sets the launches' `device_share`, `own_s`, `preempted` and `is_cut`, and the window's pieces.
 * Gaps are cut where the state changes. */
void overlap_resolve(struct window *window, const struct classes *classes);
