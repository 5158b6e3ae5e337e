/* How a sensor turns power into readings.
 *
 * Power is sampled at ticks. With a converter clock those are the converter's, and each sees only
 * its aperture. Without one they are a fine grid, and together see everything. The samples are
 * smoothed by an exponential filter or averaged over a box, and read somewhat before the stamp. */
#pragma once

#include "energy/model/fit_problem.h"

#define MAX_KNOTS 48
#define DEFAULT_TAIL_SHARE 0.1

enum response_kind {
    RESPONSE_EXPONENTIAL,
    RESPONSE_BOX,
};

/* The parameters that are fitted by gradient, in units that make their priors simple. */
enum response_parameter {
    LOG_SMOOTHING,     /* the time constant or the box's width, as log seconds */
    DELAY,             /* seconds */
    CLOCK_EXPONENT,    /* power above idle goes as the SM clock to this power */
    TEMPERATURE_SLOPE, /* watts per kelvin */
    LOG_APERTURE,      /* log seconds */
    TAIL_SHARE,        /* the share of a sample that comes from around the aperture */
    RESPONSE_PARAMETERS
};

struct response {
    enum response_kind kind;
    double parameter[RESPONSE_PARAMETERS];
    double jitter_s; /* the moment of reading is uncertain by this much, either way */
    double blur_s;   /* without a clock, detail finer than this is not believed */
    bool dejittered; /* readings were taken at `dejittered_s` */

    double clock_hz;         /* 0 without a converter clock */
    size_t knot_count;       /* spread evenly over the problem */
    double phase[MAX_KNOTS]; /* in cycles; straight between knots */
};

/* Values for `width` signals at each tick. */
struct ticks {
    VEC(double) times_s;
    VEC(float) values;
    double spacing_s;
    size_t width;
};

/* By how much, on average, a change of power comes before its readings. */
double response_lag_s(const struct response *response);
/* The knot at or before a time, and how far it is from there to the next, from 0 to 1. */
size_t response_knot(const struct response *response, const struct fit_problem *problem, double t_s,
                     double *fraction);

void ticks_place(struct ticks *ticks, const struct response *response,
                 const struct fit_problem *problem);
/* What the ticks see of each column, or of their sum if `watts` gives each column's power. */
void ticks_sample(struct ticks *ticks, const struct response *response,
                  const struct fit_problem *problem, const double *watts);
void ticks_smooth(struct ticks *ticks, const struct response *response);
/* The smoothed values as they would be read `later_s` after each reading: readings x width. */
void ticks_read(const struct ticks *ticks, const struct response *response,
                const struct fit_problem *problem, double later_s, double *out);
void ticks_copy(struct ticks *to, const struct ticks *from);
void ticks_free(struct ticks *ticks);
