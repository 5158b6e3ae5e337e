/* A recording's findings, ranked by the energy that they could save. */
#pragma once

#include "report/at_clock/clock_curve.h"

#define DEFAULT_SLOWDOWN_PERCENT 5.0

struct advice_row {
    const char *name;
    double joules, saving_low_joules, saving_high_joules;
    const char *evidence, *remedy;
    const char *title;
    double saving_low_percent, saving_high_percent; /* of `work_joules`; NaN outside the work */
};

struct advice {
    /* Of the GPUs' launches and the waits between them, without the start-up and pauses. */
    double work_joules;
    bool has_launch_groups; /* so the kernels and the gaps inside them are unknown */
    VEC(struct advice_row) rows;
    struct clock_curve curve;
    struct intern texts;
};

/* The profile must be of the same recording and range. There are no rows if the options' deadline
 * passes. With a `slowdown_percent` of 0, other clocks are not modelled, which is quicker. */
void advice_find(struct advice *advice, struct recording *recording, const struct profile *profile,
                 const struct analysis_options *options, double slowdown_percent);
struct table advice_table(const struct advice *advice);
void advice_free(struct advice *advice);
