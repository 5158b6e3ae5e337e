/* Limits how many columns go to classes by fine duration. Each further column makes a lock less
 * likely, and one too many sends classes of other kernels into the minor column. */
#pragma once

#include "energy/window/launch_classes.h"

/* Moves the cells of kernels that get no further columns into their wide classes. */
void class_budget_apply(const struct classes *classes, struct window *window);
