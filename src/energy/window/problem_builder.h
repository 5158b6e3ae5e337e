#pragma once

#include "energy/window/launch_classes.h"

/* After classes_assign(). `idle_w` is the best guess at idle power so far, or 0; it is updated. */
void problem_build(struct fit_problem *problem, const struct window *window, double *idle_w);
void problem_free(struct fit_problem *problem);
