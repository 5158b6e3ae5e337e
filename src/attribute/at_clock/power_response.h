/* How the board's power changes with the SM clock, for a few groups of kernels. It is a Bayesian
 * linear regression of the readings on each group's time at each clock. See time_response.h for
 * levels. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "attribute/at_clock/time_response.h"

#define POWER_KNOTS 22
#define POWER_KNOT_STEP 0.06
/* The estimate, and then random draws from its posterior, which carry its error through any sum. */
#define POWER_DRAWS (1 + 32)

/* The kernels that run longest have a group each, and the rest share the last. */
#define KERNEL_GROUPS 12
enum power_group {
    GROUP_IDLE = KERNEL_GROUPS,
    GROUP_LOAD,  /* of --replay */
    GROUP_OTHER, /* of unknown power or clock */
    GROUP_COUNT
};

/* A column for each group and knot, and then these. */
enum {
    COLUMN_DELAY = GROUP_COUNT * POWER_KNOTS, /* the change of the power in a millisecond */
    COLUMN_TEMPERATURE,                       /* kelvins above the mean */
    POWER_COLUMNS
};

/* The sums of the regression. It starts zeroed. */
struct power_sums {
    double gram[POWER_COLUMNS * POWER_COLUMNS], moment[POWER_COLUMNS], squares, count;
    double readings[POWER_KNOTS]; /* how many saw the program's kernels at each knot */
};

/* What is known of a group before the readings. */
struct group_prior {
    double mean_level;           /* at which it draws its nominal power */
    double idle_share;           /* of that power */
    double seconds[POWER_KNOTS]; /* of its launches at each knot; zeros if unknown */
};

struct power_response {
    float factors[GROUP_IDLE + 1][POWER_KNOTS][POWER_DRAWS]; /* of a kernel's nominal power */
    double low_level, high_level;                            /* of the readings; NaN without any */
};

void group_prior_add_time(struct group_prior *prior, const struct time_response *time,
                          double weight);
/* A level lies between this knot and the next, which has the weight `fraction`. */
size_t power_knot(double level, double *fraction);
/* Each column has the nominal watts that it adds to the reading. */
void power_sums_add(struct power_sums *sums, const double columns[POWER_COLUMNS], double watts,
                    double weight);
void power_response_fit(struct power_response *response, const struct power_sums *sums,
                        const struct group_prior priors[GROUP_COUNT], double limit_w);
double power_response_at(const struct power_response *response, size_t group, double level,
                         size_t draw);
bool power_response_covers(const struct power_response *response, double level);
