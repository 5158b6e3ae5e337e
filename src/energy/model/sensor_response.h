/* How a sensor turns power into readings.
 *
 * Power is sampled at ticks. With a converter clock, the ticks are the converter's, and each
 * averages the power over a short aperture. Without one, they are a fine grid with no gaps between
 * apertures. The samples pass an exponential filter or a moving average (a box), which is read a
 * delay before each reading's stamp. */
#pragma once

#include <math.h>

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

struct ticks {
    VEC(double) times_s;
    double spacing_s;
    bool is_even;
};

/* An interval around a tick, and the weight of one second inside it. */
struct aperture_box {
    double from_s, until_s, weight;
};

/* A sample is the sum of two boxes. The tail contains the core. In a trapezoid, the weight instead
 * falls evenly from the core's edges to 0 at the tail's. */
struct aperture {
    struct aperture_box core, tail;
    bool is_trapezoid;
};

/* A reading is the mean of the filter's output over a span. */
struct read_span {
    double from_s, until_s;
};

/* What the spans of all readings share. */
struct read_timing {
    bool dejittered;
    double shift_s, width_s, jitter_s;
};

/* The mean delay from a change of power to its effect on the readings. */
double response_lag_s(const struct response *response);
/* The knot at or before a time. `fraction` is the position between it and the next, from 0 to 1. */
size_t response_knot(const struct response *response, const struct fit_problem *problem, double t_s,
                     double *fraction);

struct aperture response_aperture(const struct response *response, double spacing_s);
/* The share of the exponential filter's state that is left after a tick; 0 for a box. */
double response_decay(const struct response *response, double spacing_s);
/* For readings that are taken `later_s` after their time. */
struct read_timing response_read_timing(const struct response *response, double spacing_s,
                                        double later_s);

static inline struct read_span read_timing_span(const struct read_timing *timing,
                                                const struct observation *reading)
{
    double t_s = (timing->dejittered ? reading->dejittered_s : reading->stamp_s) + timing->shift_s;
    double span_s = timing->width_s + reading->span_s;
    /* The widths of the box and the jitter add in quadrature. */
    double margin_s =
        span_s == 0
            ? timing->jitter_s
            : (sqrt(span_s * span_s + 4 * timing->jitter_s * timing->jitter_s) - span_s) / 2;
    return (struct read_span){t_s - span_s - margin_s, t_s + margin_s};
}

void ticks_place(struct ticks *ticks, const struct response *response,
                 const struct fit_problem *problem);
/* The last tick at or before a time, or the first tick. */
size_t ticks_before(const struct ticks *ticks, double t_s);
/* Passes a sample for each tick through the exponential filter. The two arrays may be the same. */
void ticks_smooth(const struct ticks *ticks, const struct response *response, const float *samples,
                  float *smoothed);
/* Writes the smoothed signal's value at `later_s` after each reading. */
void ticks_read(const struct ticks *ticks, const struct response *response,
                const struct fit_problem *problem, const float *smoothed, double later_s,
                double *out);
