/* Opens the separate recordings of several jobs as one recording. */
#pragma once

#include "trace/jobs/joint.h"

/* `paths` ends with NULL, and has at least one. A recording that is named twice counts once. The
 * result has no folder of its own, so nothing that is derived from it may be stored. */
struct recording *recording_open_jobs(const char *const *paths, struct error *error);
void recording_close_jobs(struct recording *recording);
