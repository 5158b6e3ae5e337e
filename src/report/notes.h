/* What the reader must know to trust the figures, each with its remedy. */
#pragma once

#include "attribute/analysis.h"

/* What was lost, and what the sensors did. Also sets the run's `complete`. */
void notes_on_recording(struct profile *profile, const struct analysis *analysis);
/* The part of that about one host's sensors. */
void notes_on_sensors(struct profile *profile, const struct analysis *analysis,
                      const struct host_analysis *host);
/* What limits the attribution. After the kernels' rows. */
void notes_on_attribution(struct profile *profile, const struct analysis *analysis);
