#include "attribute/analysis.h"

#include "attribute/merge.h"

static struct analysis without_hosts(struct recording *recording,
                                     const struct profile_options *options)
{
    struct analysis analysis = {.recording = recording,
                                .options = options,
                                .ledger = ledger_create(),
                                .places.watched = options->each};
    accounts_open(&analysis.accounts, (struct account_key){ACCOUNT_PAUSES});
    return analysis;
}

struct analysis analysis_create(struct recording *recording, const struct profile_options *options)
{
    struct analysis analysis = without_hosts(recording, options);
    VEC_EXTEND(&analysis.hosts, recording->hosts.count);
    return analysis;
}

static void free_sums(struct analysis *analysis)
{
    VEC_FREE(&analysis->kernels);
    intern_free(&analysis->symbols);
    ledger_free(analysis->ledger);
    places_free(&analysis->places);
    intern_free(&analysis->accounts.keys);
    VEC_FREE(&analysis->accounts.all);
    instructions_free(&analysis->instructions);
}

void analysis_free(struct analysis *analysis)
{
    VEC_EACH (host, &analysis->hosts) {
        host_info_free(&host->info);
        VEC_FREE(&host->counted);
        VEC_FREE(&host->domains);
        VEC_FREE(&host->fits);
        VEC_FREE(&host->processes);
    }
    VEC_FREE(&analysis->hosts);
    free_sums(analysis);
}

bool analysis_add_host(struct analysis *analysis, size_t index)
{
    struct host_analysis *host = &analysis->hosts.items[index];
    struct trace_host *source = &analysis->recording->hosts.items[index];
    bool finished;
    if (index == 0) {
        finished = analysis_attribute(analysis, host, source);
    } else {
        struct analysis part = without_hosts(analysis->recording, analysis->options);
        part.hosts = analysis->hosts;
        finished = analysis_attribute(&part, host, source);
        byte_vec packed = {0};
        merge_pack_sums(&packed, &part);
        free_sums(&part);
        merge_sums(&(struct cursor){packed.items, packed.items + packed.count}, analysis);
        VEC_FREE(&packed);
    }
    host->instances_until = analysis->places.instances.count;
    return finished;
}

enum profile_extent analysis_run(struct analysis *analysis)
{
    if (analysis_has_workers(analysis)) {
        analysis_run_on_workers(analysis);
        return PROFILE_WHOLE;
    }
    for (size_t i = 0; i < analysis->hosts.count; i++)
        if (!analysis_survey(analysis, &analysis->hosts.items[i],
                             &analysis->recording->hosts.items[i]))
            return PROFILE_NOTHING;
    for (size_t i = 0; i < analysis->hosts.count; i++)
        if (!analysis_add_host(analysis, i))
            return PROFILE_TOTALS;
    return PROFILE_WHOLE;
}
