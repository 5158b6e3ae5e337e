#include "base/stats/t_test.h"

#include <math.h>

/* Welford's update. */
void running_stats_add(struct running_stats *stats, double value)
{
    double step = value - stats->mean;
    stats->mean += step / (double)++stats->count;
    stats->squares += step * (value - stats->mean);
}

/* The two-sided tail probability of Student's t: Abramowitz and Stegun, 26.7.3 and 26.7.4. */
static double student_tails(double t, size_t freedom)
{
    double angle = atan(t / sqrt((double)freedom)), cosine = cos(angle);
    double term = freedom % 2 ? cosine : 1, sum = 0;
    for (size_t power = freedom % 2; power + 2 <= freedom; power += 2) {
        sum += term;
        term *= cosine * cosine * (double)(power + 1) / (double)(power + 2);
    }
    return 1 - (freedom % 2 ? (angle + sin(angle) * sum) / M_PI_2 : sin(angle) * sum);
}

double critical_value(double alpha, size_t degrees_of_freedom)
{
    const int halvings = 50;
    double low = 1e-6, high = 1e12;
    for (int i = 0; i < halvings; i++) {
        double middle = sqrt(low * high);
        double tails =
            degrees_of_freedom ? student_tails(middle, degrees_of_freedom) : erfc(middle / M_SQRT2);
        *(tails > alpha ? &low : &high) = middle;
    }
    return high;
}

/* Pools the variances: under the null hypothesis they are equal, and the test is then exact. */
double t_test_margin(const struct running_stats *a, const struct running_stats *b, double alpha)
{
    size_t freedom = a->count + b->count - 2;
    double variance = (a->squares + b->squares) / (double)freedom;
    return critical_value(alpha, freedom) *
           sqrt(variance * (1 / (double)a->count + 1 / (double)b->count));
}
