#include "report/steady/step_region.h"

#include <math.h>

#include "report/tree/tree_row.h"

#define MIN_STEPS 5
#define MIN_SHARE 0.5 /* of the launches' time, or of the energy if there are no launches */

const char *steady_step_region(const struct profile *profile)
{
    double launch_s = 0;
    VEC_EACH (row, region_rows(profile))
        launch_s += row->depth == 0 ? fmax(row->launch_seconds, 0) : 0;
    const char *path = NULL;
    double best = 0;
    VEC_EACH (row, region_rows(profile)) {
        if (row->kind != KIND_REGION || row->tally.calls < MIN_STEPS)
            continue;
        double share =
            launch_s > 0 ? row->launch_seconds / launch_s : row->tally.joules / profile->run.joules;
        /* The usual name wins over a larger region, such as the epoch around it. */
        share += share > 0 && text_equal(row->tally.name, "step");
        if (share >= MIN_SHARE && share > best) {
            best = share;
            path = row->path;
        }
    }
    return path;
}
