/* `report --at-clock`: a view that replaces the kernels' or the regions' rows by predicted ones. */
#pragma once

#include "report/view.h"

/* They predict for the request's `at_clock_mhz`. */
extern const struct view kernels_at_clock_view, regions_at_clock_view;
