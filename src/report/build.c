#include <math.h>

#include "report/calibrated.h"
#include "report/notes.h"
#include "report/rows.h"

static void describe_run(struct profile *profile, const struct analysis *analysis)
{
    const struct recorder_metadata *recorder =
        &analysis->recording->files.items[analysis->recording->hosts.items[0].files.items[0]]
             .recorder;
    profile->run = (struct run_row){.command = profile_text(profile, "%s", recorder->command),
                                    .joules = NAN,
                                    .dither_percent = recorder->dither_percent,
                                    .imported = recorder->imported};
    VEC_EACH (host, &analysis->hosts)
        profile->run.seconds = fmax(profile->run.seconds,
                                    ns_to_s(host->info.range.until_ns - host->info.range.from_ns));
}

/* The tables that follow the energy back into the program. */
static void add_origins(struct profile *profile, struct analysis *analysis)
{
    rows_add_regions(profile, analysis);
    bool has_callpaths = analysis_has_callpaths(analysis),
         has_lines = analysis->instructions.counts.count;
    if (analysis->options->each) {
        rows_add_instances(profile, analysis);
    } else if (analysis->options->without_symbols) {
        profile->provisional = has_callpaths || has_lines;
    } else {
        if (has_callpaths)
            rows_add_callpaths(profile, analysis);
        if (has_lines)
            rows_add_lines(profile, analysis);
    }
}

struct profile *profile_build(struct recording *recording, const struct profile_options *options)
{
    struct profile *profile = new_array(1, sizeof *profile);
    struct analysis analysis = analysis_create(recording, options);
    profile->extent = analysis_run(&analysis);
    describe_run(profile, &analysis);
    if (profile->extent >= PROFILE_TOTALS) {
        rows_add_sensors(profile, &analysis);
        notes_on_recording(profile, &analysis);
    }
    if (profile->extent == PROFILE_WHOLE) {
        rows_add_kernels(profile, &analysis);
        rows_add_job(profile, &analysis);
        notes_on_attribution(profile, &analysis);
        calibrated_add_notes(profile, &analysis);
        add_origins(profile, &analysis);
    }
    analysis_free(&analysis);
    return profile;
}
