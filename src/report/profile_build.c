#include "report/profile_build.h"

#include <math.h>

#include "attribute/live/live_analysis.h"
#include "attribute/replay/holds.h"
#include "attribute/run_analysis.h"
#include "report/cache.h"
#include "report/checks/checks.h"
#include "report/checks/program_end.h"
#include "report/registry.h"
#include "report/serving/serving_build.h"

static void describe_run(struct profile *profile, const struct analysis *analysis)
{
    const struct recording *recording = analysis->recording;
    const struct recorder_metadata *recorder =
        &recording->files.items[recording->hosts.items[0].files.items[0]].recorder;
    struct program_end end = program_end_of(recording);
    profile->run = (struct run_row){
        .command = profile_text(profile, "%s", recorder->command),
        .joules = profile->extent == EXTENT_NOTHING ? NAN : analysis_joules(analysis),
        .dither_percent = recorder->dither_percent,
        .imported = recorder->imported,
        .self_check_ratio = NAN,
        .self_check_sd = NAN,
        .exit_status = end.known ? (double)end.exit_status : NAN,
        .signal = profile_text(profile, "%s", program_end_signal_name(end).text),
        .ending = profile_text(profile, "%s", program_end_text(end).text),
        .running = recording_state(recording) == RECORDING_RUNNING};
    VEC_EACH (file, &recording->files)
        profile->run.replay |= file->recorder.replay;
    VEC_EACH (host, &analysis->hosts) {
        profile->run.seconds = fmax(profile->run.seconds, span_seconds(host->info.range));
        profile->run.held_seconds = fmax(profile->run.held_seconds, holds_longest_s(&host->info));
    }
}

struct profile *profile_build(struct recording *recording, const struct analysis_options *options)
{
    struct profile *profile = profile_create();
    struct analysis analysis = analysis_create(recording, options);
    profile->extent = run_analysis(&analysis);
    profile->uses_live_cache = live_applies(recording, options);
    describe_run(profile, &analysis);
    check_replay_facts(profile, recording);
    if (profile->extent >= EXTENT_TOTALS) {
        check_job(&profile->notes, recording);
        check_losses(&profile->notes, &analysis);
        check_recording(&profile->notes, &analysis);
        check_untraced(profile, &analysis);
    }
    for (size_t i = 0; i < view_count; i++)
        if (views[i]->build &&
            profile->extent >= (views[i]->needs_only_survey ? EXTENT_TOTALS : EXTENT_WHOLE))
            views[i]->build(profile, &analysis);
    if (profile->extent == EXTENT_WHOLE) {
        check_replay(profile, &analysis);
        check_attribution(profile, &analysis);
    }
    if (profile->extent == EXTENT_WHOLE && options->each) {
        profile->analysis = copy_array(&analysis, 1, sizeof analysis);
        instance_view.build(profile, profile->analysis);
    } else {
        analysis_free(&analysis);
    }
    if (profile->uses_live_cache && !options->without_recent_requests)
        serving_build_recent(profile, recording, options);
    if (!profile->uses_live_cache && profile->extent == EXTENT_WHOLE && !options->each)
        serving_build(profile, recording, options);
    return profile;
}

struct profile *profile_load(struct recording *recording, const struct analysis_options *options)
{
    /* The caches hold only results for the usual options. */
    if (options->on_fitted || options->each || options->calibration.model[0] ||
        options->borrowed.count)
        return profile_build(recording, options);
    if (recording_state(recording) == RECORDING_RUNNING) {
        struct analysis_options live = *options;
        live.uses_live_cache = true;
        return profile_build(recording, &live);
    }
    if (time_range_is_set(options->range) || options->only_python)
        return profile_build(recording, options);
    struct profile *profile = cache_read(recording);
    if (profile)
        return profile;
    profile = profile_build(recording, options);
    if (profile->extent == EXTENT_WHOLE && !profile->provisional)
        cache_write(recording, profile);
    return profile;
}
