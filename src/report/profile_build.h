/* Makes the profile of a recording. */
#pragma once

#include "report/profile.h"

struct profile *profile_build(struct recording *recording, const struct analysis_options *options);
/* Like profile_build(), but reads and updates the cache inside the recording. */
struct profile *profile_load(struct recording *recording, const struct analysis_options *options);
