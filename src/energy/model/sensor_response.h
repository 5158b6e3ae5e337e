/* How a sensor turns power into readings.
 *
 * Power is sampled at ticks. With a converter clock, the ticks are the converter's, and each
 * averages the power over a short aperture. Without one, they are a fine grid with no gaps between
 * apertures. The samples pass an exponential filter or a moving average (a box), which is read a
 * delay before each reading's stamp. */
#pragma once

#include "energy/model/fit_problem.h"

#define MAX_KNOTS 48
#define DEFAULT_TAIL_SHARE 0.1

enum response_kind {
    RESPONSE_EXPONENTIAL,
    RESPONSE_BOX,
};

/* The parameters that Gauss-Newton steps fit, in units in which their priors are Gaussian. */
enum response_parameter {
    LOG_SMOOTHING,     /* the time constant or the box's width, as log seconds */
    DELAY,             /* seconds */
    CLOCK_EXPONENT,    /* power above idle is proportional to the SM clock ^ this */
    TEMPERATURE_SLOPE, /* watts per kelvin */
    LOG_APERTURE,      /* log seconds */
    TAIL_SHARE,        /* the share of a sample that comes from a wider box around the aperture */
    RESPONSE_PARAMETERS
};

struct response {
    enum response_kind kind;
    double parameter[RESPONSE_PARAMETERS];
    double jitter_s; /* the moment of reading is uncertain by this much, either way */
    double blur_s;   /* without a clock, the width that the pulses are blurred to */
    bool dejittered; /* readings were taken at `dejittered_s`, not at `stamp_s` */

    double clock_hz;         /* 0 without a converter clock */
    size_t knot_count;       /* spread evenly over the problem */
    double phase[MAX_KNOTS]; /* in cycles; linear between knots */
};

/* Values for `width` signals at each tick. */
struct ticks {
    VEC(double) times_s;
    VEC(float) values;
    double spacing_s;
    size_t width;
};

/* The mean delay from a change of power to its effect on the readings. */
double response_lag_s(const struct response *response);
/* The knot at or before a time. `fraction` is the position between it and the next, from 0 to 1. */
size_t response_knot(const struct response *response, const struct fit_problem *problem, double t_s,
                     double *fraction);

void ticks_place(struct ticks *ticks, const struct response *response,
                 const struct fit_problem *problem);
/* Samples each column at 1 W as a signal of its own, or, given `watts`, their weighted sum. */
void ticks_sample(struct ticks *ticks, const struct response *response,
                  const struct fit_problem *problem, const double *watts);
void ticks_smooth(struct ticks *ticks, const struct response *response);
/* Writes the smoothed signals' values at `later_s` after each reading: readings x width. */
void ticks_read(const struct ticks *ticks, const struct response *response,
                const struct fit_problem *problem, double later_s, double *out);
void ticks_copy(struct ticks *to, const struct ticks *from);
void ticks_free(struct ticks *ticks);
