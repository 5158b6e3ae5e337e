/* Computes a profile's `serving`, and the notes on its requests. */
#pragma once

#include "report/profile.h"

/* With `only_totals`, it leaves out the figures that need the fit. If the deadline passes or a
 * temporary file fails, the profile has no figures, and is provisional. */
void serving_build(struct profile *profile, struct recording *recording,
                   const struct analysis_options *options);
/* For a look at a running recording, which must be quick: only the last 10 s of the range, and only
 * the figures that need no fit. */
void serving_build_recent(struct profile *profile, struct recording *recording,
                          const struct analysis_options *options);
