/* Finds the model of one window: which response the sensor has, and whether a converter clock can
 * be locked on to. */
#pragma once

#include "base/hardware/calibration.h"
#include "energy/fit.h"

/* A response to start from, in reading periods. */
struct start {
    enum response_kind kind;
    double smoothing, delay;
};

/* What one window hands to the next. Zeroed, it knows nothing. */
struct sensor_memory {
    bool knows_response;
    struct response response;
    struct start expected; /* in place of the usual first guess, if it has a smoothing */
    bool has_locked;
    double clock_hz, log_aperture, skirt; /* of the last lock, or else as expected */
    unsigned failed_locks;                /* in a row */
};

/* Takes over what is plausible of a saved response. */
void sensor_memory_expect(struct sensor_memory *memory, const struct known_response *saved,
                          double period_s);

/* Leaves the fit at its best model, after a step with everything free. */
void calibrate(struct fit *fit, struct sensor_memory *memory);
