/* Analyses a running recording by adding up the cached results of ranges of time.
 *
 * New data first gets a quick fit, which leans on the history of earlier fits. Once there are 20 s
 * of it, a full fit settles them and adds to the history. Old settled ranges are joined, so their
 * number stays small. docs/live.md has the method. */
#pragma once

#include "attribute/analysis_sums.h"
#include "attribute/live/histories.h"

/* Whether the analysis may use live_analysis(). */
bool live_applies(const struct recording *recording, const struct analysis_options *options);
/* Fills an analysis whose hosts have only their metadata. If it returns false, the analysis is of
 * no use, and must be made without the cache. */
bool live_analysis(struct analysis *whole);

/* Fits what is new on a host, so that the next look has little left to do. Returns the time up to
 * which the cache reaches, from the start of the run. */
int64_t live_update(struct recording *recording, struct trace_host *host);

/* Gives further passes over a brief range the histories for a quick fit. Otherwise it leaves them
 * empty. */
void live_load_histories(struct recording *recording, struct time_range range,
                         struct histories *histories);
