/* The profile of several jobs that were recorded separately, with the tables of `job_view`. */
#pragma once

#include "report/profile.h"
#include "trace/jobs/open_jobs.h"

/* `recording` is from recording_open_jobs(), and must outlive the profile. The time range counts
 * from the start of the first job. No cache is read or written, since one job's owner must not see
 * the others' kernels. Fails if no job ran in the range. */
struct profile *job_profile_build(struct recording *recording,
                                  const struct analysis_options *options, struct error *error);
