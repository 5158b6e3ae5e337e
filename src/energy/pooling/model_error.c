/* The constants are standard deviations, set empirically from the recordings in docs/method.md. */
#include "energy/pooling/model_error.h"

#include <math.h>

#include "energy/matrix.h"

#define BASE_ERROR 0.008 /* of the kernel's energy */
/* If a kernel always has the same neighbour, an error in the aperture's shape does not average out.
 * It affects the same combinations of watts as noise, so this is a multiple of the fit's sd. */
#define APERTURE_ERROR 2.0
/* Of the power limit. Power varies within a launch, and in a fixed order the fit gives some of that
 * variation to the neighbour. */
#define PROFILE_ERROR 0.015
#define OVERLAP_ERROR 0.008 /* of the power limit; a stretched launch's energy changes a little */
/* A locked fit separates neighbours by their edges, but power lags an edge. This much of each
 * launch may be confused with its neighbours. */
#define EDGE_BLUR_S 2e-6

void error_sources_add(struct error_sources *sources, const struct cell_stats *cell, bool locked)
{
    sources->overlapped_s += cell->overlapped_s;
    if (locked) {
        sources->fixed_order_s += cell->fixed_order_s;
        sources->blurred_s += fmin(cell->launches * EDGE_BLUR_S, cell->work_s);
    }
}

double model_error_j(const struct kernel_entry *entry, const struct error_sources *sources,
                     double variance, double limit_w)
{
    bool resolved = variance > 0 && ledger_is_resolved(variance, entry->prior_sd_j);
    const double parts_j[] = {
        BASE_ERROR * entry->joules,
        sources->mismatch_j,
        OVERLAP_ERROR * limit_w * sources->overlapped_s,
        KERNEL_SD * limit_w * sources->blurred_s,
        resolved ? PROFILE_ERROR * limit_w * sources->fixed_order_s : 0,
        resolved ? APERTURE_ERROR * sqrt(variance) * sources->fixed_order_s / entry->work_s : 0,
    };
    return sqrt(vector_dot(parts_j, parts_j, COUNT_OF(parts_j)));
}
