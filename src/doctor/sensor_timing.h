/* Polls each sensor for a few seconds, to measure the cost and update period of each channel. */
#pragma once

#include "sensor/sensor.h"

/* The result for one energy channel of one sensor. Unknown numbers are NaN. */
struct finding {
    const struct sensor *sensor;
    enum channel channel;
    double watts;
    double call_s;      /* the median */
    double update_s;    /* between new values */
    bool at_every_read; /* so it may update faster still */
    bool answered;
    double watched_s;
};

typedef VEC(struct finding) finding_vec;

/* In the order of the sensors. `in_call` names the back end being called, for a watchdog. */
finding_vec sensor_check_run(sensor_vec *sensors, const char *_Atomic *in_call);
