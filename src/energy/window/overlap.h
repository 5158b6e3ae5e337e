#pragma once

#include "energy/window/launch_classes.h"

/* Sets the launches' `crowding` and `own_s`, and lists the gaps, cut where the state changes. */
void overlap_resolve(struct window *window, const struct classes *classes);
