/* What other verbs take from saved results. */
#pragma once

#include "base/error.h"
#include "base/hardware/calibration.h"
#include "base/hardware/channel.h"

/* What results call the sources of energy. */
extern const char *const reading_names[ENERGY_CHANNEL_COUNT];

/* From a folder of results that holds those of `sensor`, of `hammer --matrix`, or of both. */
bool saved_calibration(struct calibration *calibration, const char *path, struct error *error);
