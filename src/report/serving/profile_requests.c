#include "report/serving/profile_requests.h"

#include <math.h>

#include "attribute/live/live_analysis.h"
#include "report/tree/tree_row.h"

void profile_analyse_requests(struct profile *profile, struct recording *recording,
                              const struct analysis_options *options, bool with_energy)
{
    struct region_errors errors = {0};
    VEC_EACH (row, region_rows(profile)) {
        double joules = row->tally.joules;
        if (!(joules > 0))
            continue;
        uint32_t index = intern_string(&errors.paths, row->path);
        VEC_EXTEND(&errors.relative, (size_t)index + 1);
        errors.relative.items[index] =
            fmax(errors.relative.items[index],
                 fmax(row->joules_high - joules, joules - row->joules_low) / joules);
    }
    struct histories histories = {0};
    struct analysis_options live = *options;
    if (with_energy && profile->uses_live_cache) {
        live_load_histories(recording, options->range, &histories);
        live.histories = &histories;
    }
    profile->requests = request_analysis_make(recording, &live, with_energy ? &errors : NULL);
    histories_free(&histories);
    intern_free(&errors.paths);
    VEC_FREE(&errors.relative);
}
