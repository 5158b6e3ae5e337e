/* The trade of time for energy at lower SM clocks and power limits, for `advise`. It is a model. */
#pragma once

#include <stdio.h>

#include "report/profile.h"

/* One setting. Intervals are 95%, and both changes are against a run without the setting. */
struct clock_setting {
    double mhz;         /* the clock to set; under a limit, the mean clock that follows */
    double limit_watts; /* NaN for a clock */
    double slowdown, slowdown_low, slowdown_high; /* a share of the time outside rests */
    double saving_joules, saving_low_joules, saving_high_joules;
    bool extrapolated;
};

typedef VEC(struct clock_setting) clock_setting_vec;

#define MIN_CLOCK_SAVING_SHARE 0.01 /* a smaller one cannot be measured */

struct clock_curve {
    struct error unknown; /* if set: why there is no curve, and the remedy. The rest is empty */
    double max_slowdown;
    double joules, usual_mhz;           /* without a setting */
    double seen_low_mhz, seen_high_mhz; /* at which the kernels were measured */
    double limit_watts;                 /* the present one; NaN if unknown */
    double sustained_watts;             /* only a limit below this does anything */
    clock_setting_vec clocks, limits;   /* from the highest down */
    /* The largest saving that is certain, measurable, not extrapolated, and within `max_slowdown`
     * at the top of its interval. NULL if there is none. */
    const struct clock_setting *best_clock, *best_limit;
};

/* `profile` is the recording's, loaded with these options. `max_slowdown` is 0.05 for 5%. It reads
 * the recording up to five more times. */
struct clock_curve clock_curve_build(struct recording *recording,
                                     const struct analysis_options *options,
                                     const struct profile *profile, double max_slowdown);
void clock_curve_free(struct clock_curve *curve);

/* The table, the best settings and their commands; or why there are none. */
void clock_curve_print(FILE *out, const struct clock_curve *curve);
json_t *clock_curve_to_json(const struct clock_curve *curve);
