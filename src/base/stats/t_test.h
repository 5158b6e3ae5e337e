/* Running mean and variance, and Student's two-sample t-test. */
#pragma once

#include <stddef.h>

/* The running statistics of one quantity. */
struct running_stats {
    size_t count;
    double mean;
    double squares; /* the sum of squared deviations from the mean */
};

void running_stats_add(struct running_stats *stats, double value);
/* The two-sided critical value of Student's t at significance level `alpha`. With 0 degrees of
 * freedom, that of the normal distribution. */
double critical_value(double alpha, size_t degrees_of_freedom);
/* The smallest significant difference of the means at level `alpha`. Needs 3 values in all. */
double t_test_margin(const struct running_stats *a, const struct running_stats *b, double alpha);
