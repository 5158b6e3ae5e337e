/* Divides each class's energy among the origins that share it. */
#pragma once

#include "energy/model/fit_state.h"
#include "energy/window/window.h"

/* Where the readings show that an origin differs, this changes the cells' `column_scale`, and keeps
 * each class's total. It sets the window's `cell_errors` to the error that remains. Returns the
 * share of the energy above idle that it moved. origin_factors_fit() explains `with_rivals`. */
double origins_separate(struct window *window, const struct fit *fit, bool with_rivals);
