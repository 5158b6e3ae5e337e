#include "attribute/run_analysis.h"

#include "attribute/hosts/merge.h"
#include "attribute/hosts/workers.h"
#include "attribute/live/live_analysis.h"
#include "resolve/sensor_survey.h"

static void open_hosts(struct analysis *analysis)
{
    struct recording *recording = analysis->recording;
    VEC_EXTEND(&analysis->hosts, recording->hosts.count);
    for (size_t i = 0; i < analysis->hosts.count; i++)
        host_info_build(&analysis->hosts.items[i].info, recording, &recording->hosts.items[i],
                        analysis->options->range);
}

enum analysis_extent run_analysis(struct analysis *analysis)
{
    struct recording *recording = analysis->recording;
    const struct analysis_options *options = analysis->options;
    if (live_applies(recording, options)) {
        open_hosts(analysis);
        if (live_analysis(analysis))
            return EXTENT_WHOLE;
        analysis_free(analysis);
        *analysis = analysis_create(recording, options);
    }
    open_hosts(analysis);
    /* A worker would see more of a running recording than this process does. */
    if (!analysis->options->only_totals && recording_state(recording) != RECORDING_RUNNING &&
        workers_run_analysis(analysis))
        return EXTENT_WHOLE;
    VEC_EACH (host, &analysis->hosts)
        if (!sensor_survey(&host->info, analysis->options->deadline_ns))
            return EXTENT_NOTHING;
    VEC_EACH (host, &analysis->hosts)
        if (analysis->options->only_totals || !attribute_and_merge(analysis, host))
            return EXTENT_TOTALS;
    return EXTENT_WHOLE;
}
