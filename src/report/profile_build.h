/* Makes the profile of a recording. */
#pragma once

#include "report/profile.h"

struct profile *profile_build(struct recording *recording, const struct analysis_options *options);
/* The same, but it reuses and refreshes the cache beside the recording. */
struct profile *profile_load(struct recording *recording, const struct analysis_options *options);
