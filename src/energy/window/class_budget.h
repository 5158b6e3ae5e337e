/* Limits how many columns go to classes by fine duration. Each further column makes a lock less
 * likely, and one too many sends classes of other kernels into the minor column. */
#pragma once

#include "energy/window/window.h"

/* Moves the cells of kernels that get no further columns into their wide classes.
 * `unknowns` is by class. */
void class_budget_apply(const struct unknown *unknowns, struct window *window);
