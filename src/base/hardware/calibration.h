/* What `ergtrace bench` found out about a model of GPU. What is not above 0 is unknown. */
#pragma once

#include <stdbool.h>

/* How a sensor's readings follow the power. */
struct known_response {
    bool box; /* a mean over a window, and not an exponential filter */
    double smoothing_s, delay_s, converter_hz, aperture_s;
};

struct calibration {
    char model[96]; /* empty if there is no calibration */
    double limit_w;

    char channel[24]; /* whose response this is */
    struct known_response response;

    /* The energy roofline, with its worst error at a point that it was not fitted to. */
    char precision[8];
    double joules_per_flop, joules_per_byte, joules_per_second, worst_error;
};

/* A fit may give one term as 0, or just below. */
static inline bool calibration_has_roofline(const struct calibration *calibration)
{
    return calibration->precision[0];
}
