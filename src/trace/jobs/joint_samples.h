/* Makes the samples of several jobs' recorders read like those of one. */
#pragma once

#include "trace/jobs/joint.h"

/* Decides whose samples count when, and finds when the jobs held each GPU. */
struct joint_host joint_samples_plan(struct recording *recording, struct trace_host *host);
/* Returns false if the sample is left out, since another job's stand for it. Otherwise it may
 * change the value. */
bool joint_samples_edit(const struct joint *joint, uint32_t file, const struct series *series,
                        struct sample *sample);
