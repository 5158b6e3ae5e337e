/* What the instances of a region spend in the steady state, in all and by kernel and nested region.
 * An instance has the energy of its launches, whenever they run, and all the idle energy while it
 * is open: unlike in a report, threads in other regions get no share of that. */
#pragma once

#include "report/profile.h"
#include "report/steady/steady_sums.h"

struct steady_request {
    const char *region; /* as for --each */
    size_t skip;        /* in each process, or FIND_WARM_UP */
    bool wants_rows;    /* which take a second pass over the recording */
};

/* `profile` is that of the same recording and options. It owns the result's texts. */
struct steady_profile steady_profile_build(struct recording *recording,
                                           const struct analysis_options *options,
                                           struct profile *profile, struct steady_request request);
void steady_profile_free(struct steady_profile *steady);
