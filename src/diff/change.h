/* Tests whether one quantity differs between the runs before and the runs after. */
#pragma once

#include <stdbool.h>

#include "base/stats/t_test.h"

#define MIN_CHANGE_PERCENT 0.5  /* consecutive runs share a drift that their variance hides */
#define TOTAL_ENERGY_ALPHA 0.01 /* the level at which a margin equals the allowance for drift */
#define INTERVAL_ALPHA 0.05     /* of a report's intervals */

enum verdict {
    VERDICT_UNKNOWN,
    VERDICT_HIGHER,
    VERDICT_LOWER,
    VERDICT_SAME, /* no significant change */
    VERDICT_NEW,
    VERDICT_GONE,
};

extern const char *const verdict_labels[];

struct change {
    double before, after; /* means */
    double margin;        /* the largest change that is not significant */
    double percent;
    enum verdict verdict;
};

/* A value of one run, and the half width of its own interval. */
struct figure {
    double value, half_interval;
};

/* A quantity's figures. Index 0 is before, and 1 is after. */
struct quantity {
    double drift_percent; /* how much two runs of one version may differ, besides their intervals */
    struct running_stats values[2], variances[2];
};

struct change_test {
    double alpha;
    double min_margin;
    bool distrusts_drift; /* other quantities showed that the allowance is too small */
};

void quantity_add(struct quantity *quantity, bool is_after, struct figure figure);
/* The variance between runs of one side, over what the drift and the intervals allow. It is 0 with
 * one run a side. */
double quantity_spread_ratio(const struct quantity *quantity);
/* Whether that ratio is too high for chance. */
bool spread_exceeds_drift(double ratio, size_t run_count);
struct change quantity_change(const struct quantity *quantity, struct change_test test);

static inline bool change_is_real(const struct change *change)
{
    return change->verdict != VERDICT_UNKNOWN && change->verdict != VERDICT_SAME;
}
