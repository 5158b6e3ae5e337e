/* An autoregression by least squares. Outliers are clipped first, because one spike has a flat
 * spectrum. */
#include "energy/clock/whiteness.h"

#include <math.h>

#include "base/memory.h"
#include "energy/matrix.h"

#define ORDER 24
#define CLIP 2.0 /* times the 90th percentile */

double series_whiteness(const double *series, size_t count)
{
    const size_t size = ORDER + 1;
    if (count < 3 * size)
        return 0;
    double *clipped = new_array(count, sizeof *clipped);
    for (size_t i = 0; i < count; i++)
        clipped[i] = fabs(series[i]);
    double limit = CLIP * vector_quantile(clipped, count, 0.9);
    for (size_t i = 0; i < count; i++)
        clipped[i] = CLAMP(series[i], -limit, limit);

    double *moments = new_array(size * size, sizeof *moments);
    for (size_t a = 0; a < size; a++)
        for (size_t b = 0; b <= a; b++)
            moments[a * size + b] = moments[b * size + a] =
                vector_dot(clipped + a, clipped + b, count - ORDER);
    /* The last diagonal entry of the inverse is one over the squared error of the prediction. */
    double variance = moments[size * size - 1];
    matrix_invert(moments, size);
    double whiteness = variance > 0 ? 1 / (moments[size * size - 1] * variance) : 0;
    free(moments);
    free(clipped);
    return whiteness;
}
