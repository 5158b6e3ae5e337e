/* NVIDIA's driver reads the sensor at a strict period, but stamps about every fifth reading some
 * milliseconds late. A reading's lateness is estimated as its median offset from its neighbours'
 * grids. That cuts the timing error from milliseconds to tens of microseconds, well within one tick
 * of the converter. */
#include "energy/clock/dejitter.h"

#include <math.h>

#include "energy/matrix.h"

#define NEIGHBOURS 6          /* on each side */
#define MAX_GRID_ERROR 0.02   /* of a period */
#define MIN_SHARE_ON_GRID 0.6 /* of the readings */

/* Long strides average out the stamps' noise. */
static double precise_period_s(const struct fit_problem *problem)
{
    const size_t stride = 10;
    const struct observation *readings = problem->readings.items;
    size_t count = problem->readings.count > stride ? problem->readings.count - stride : 0;
    double *periods_s = new_array(count, sizeof *periods_s);
    for (size_t i = 0; i < count; i++)
        periods_s[i] = (readings[i + stride].stamp_s - readings[i].stamp_s) / (double)stride;
    double period_s = vector_quantile(periods_s, count, 0.5);
    free(periods_s);
    return fabs(period_s / problem->period_s - 1) < MAX_GRID_ERROR ? period_s : problem->period_s;
}

void dejitter_readings(struct fit_problem *problem)
{
    struct observation *readings = problem->readings.items;
    size_t count = problem->readings.count, on_grid = 0;
    double period_s = precise_period_s(problem);
    for (size_t i = 0; i < count; i++) {
        double lateness_s[2 * NEIGHBOURS + 1];
        size_t known = 0;
        for (size_t j = i - MIN(i, NEIGHBOURS); j < MIN(count, i + NEIGHBOURS + 1); j++) {
            /* A stamp can be very late, but hardly early. */
            double periods = (readings[i].stamp_s - readings[j].stamp_s) / period_s;
            lateness_s[known++] = (periods - floor(periods + 0.3)) * period_s;
        }
        double late_s = vector_median(lateness_s, known);
        readings[i].dejittered_s = readings[i].stamp_s - late_s;
        on_grid += fabs(late_s) < MAX_GRID_ERROR * period_s;
    }
    problem->periodic =
        count > 2 * NEIGHBOURS && (double)on_grid > MIN_SHARE_ON_GRID * (double)count;
}
