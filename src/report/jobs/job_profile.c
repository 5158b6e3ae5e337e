#include "report/jobs/job_profile.h"

#include <math.h>

#include "base/units.h"
#include "report/profile_build.h"

static void note_jobs_apart(struct profile *profile, const struct joint *joint)
{
    const char *first = NULL;
    size_t count = 0;
    VEC_EACH (job, &joint->jobs)
        if (!job->meets_others && !count++)
            first = job->name;
    if (count)
        DIAGNOSE(&profile->notes, job_apart, first,
                 count > 1 ? profile_text(profile, " (and so did %zu more)", count - 1) : "");
}

static void describe_jobs(struct profile *profile, const struct recording *recording,
                          struct time_range range)
{
    const struct joint *joint = recording->joint;
    VEC_EACH (repeat, &joint->repeats)
        DIAGNOSE(&profile->notes, job_repeated, repeat->name, repeat->read_instead);
    if (!has_several_jobs(recording))
        return;
    note_jobs_apart(profile, joint);
    span_vec spans = {0};
    VEC_EACH (host, &recording->hosts) {
        struct span span = time_range_recorded_on(range, host);
        int64_t origin_ns = host_origin_ns(host);
        VEC_PUSH(&spans, (struct span){span.from_ns - origin_ns, span.until_ns - origin_ns});
    }
    spans_join(&spans, 0);
    struct run_row *run = &profile->run;
    run->seconds = 0;
    VEC_EACH (span, &spans)
        run->seconds += span_seconds(*span);
    VEC_FREE(&spans);
    run->command = profile_text(profile, "%zu jobs", joint->jobs.count);
    run->exit_status = NAN;
    run->signal = run->ending = "";
}

struct profile *job_profile_build(struct recording *recording,
                                  const struct analysis_options *options, struct error *error)
{
    /* Hosts outside the range are hidden meanwhile, or their sensors would seem to be silent. */
    size_t count = recording->hosts.count;
    struct trace_host *all = copy_array(recording->hosts.items, count, sizeof *all);
    recording->hosts.count = 0;
    for (size_t i = 0; i < count; i++)
        if (!time_range_is_set(options->range) ||
            span_seconds(time_range_recorded_on(options->range, &all[i])) > 0)
            recording->hosts.items[recording->hosts.count++] = all[i];
    struct profile *profile = recording->hosts.count ? profile_build(recording, options) : NULL;
    if (profile)
        describe_jobs(profile, recording, options->range);
    else
        error_set(error, "no job ran in that time; they took %s from first to last",
                  format_seconds(ns_to_s(recording->joint->duration_ns)).text);
    memcpy(recording->hosts.items, all, count * sizeof *all);
    recording->hosts.count = count;
    free(all);
    return profile;
}
