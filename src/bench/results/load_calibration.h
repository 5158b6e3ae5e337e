/* Reads a calibration, for `record`, `report` and `export`, from saved results. */
#pragma once

#include "base/error.h"
#include "base/hardware/calibration.h"
#include "base/hardware/channel.h"

/* The names of the energy channels in the results. */
extern const char *const reading_names[ENERGY_CHANNEL_COUNT];

/* The folder must hold results of `sensor`, of `hammer --matrix`, or of both. */
bool saved_calibration(struct calibration *calibration, const char *path, struct error *error);
