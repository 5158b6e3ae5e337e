/* The rows of `report --at-clock`. */
#pragma once

#include "report/at_clock/prediction.h"

struct predicted_row {
    struct tally tally;
    double seconds_low, seconds_high, joules_low, joules_high;
    enum basis basis;
    bool extrapolated;
    double mean_sm_mhz; /* below the clock that was asked for, if the GPU cannot reach that */
    double usual_seconds, usual_joules; /* without a set clock */
    enum row_kind kind;
    int64_t depth;
    const char *path; /* of a region */
};

typedef VEC(struct predicted_row) predicted_row_vec;

extern const struct field predicted_columns[];

/* The two scenarios have been predicted with their rows. The text is the profile's. */
struct row_source {
    const struct prediction *prediction;
    const struct scenario *asked, *usual;
};

predicted_row_vec predicted_kernel_rows(struct row_source source);
predicted_row_vec predicted_region_rows(struct row_source source);
struct predicted_row predicted_total_row(struct row_source source);
