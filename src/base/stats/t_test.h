/* Running mean and variance, and Student's two-sample t-test. */
#pragma once

#include <stddef.h>

/* The running statistics of one quantity. */
struct spread {
    size_t count;
    double mean;
    double squares; /* the sum of squared deviations from the mean */
};

void spread_add(struct spread *spread, double value);
/* The two-sided critical value of Student's t at significance level `alpha`. With 0 degrees of
 * freedom, that of the normal distribution. */
double critical_value(double alpha, size_t degrees_of_freedom);
/* The smallest difference of the two means that is significant at level `alpha`. Needs three values
 * in all. */
double spread_margin(const struct spread *a, const struct spread *b, double alpha);
