/* What is known of the sensor so far, which each window hands to the next. */
#pragma once

#include "energy/model/sensor_response.h"

/* A response to start from, in reading periods. */
struct response_guess {
    enum response_kind kind;
    double smoothing, delay;
};

/* All zeros means that nothing is known. */
struct sensor_state {
    bool has_response;
    struct response response;
    bool is_fixed;                  /* take `response` as it is, and search for no clock */
    struct response_guess expected; /* replaces the default first guess if smoothing > 0 */
    bool has_locked;
    double clock_hz, log_aperture, tail_share; /* of the last lock, or else as saved */
    unsigned failed_locks;                     /* in a row */
};
