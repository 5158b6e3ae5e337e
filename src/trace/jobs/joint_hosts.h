/* Decides which jobs ran on the same machine at the same time. */
#pragma once

#include "trace/jobs/joint.h"

/* Gives the recording a host for each machine and each stretch of time in which its
 * jobs overlap. So the time between two jobs, which nothing sampled, belongs to no host. Fails if
 * jobs share a sensor but not a clock. */
bool joint_hosts_group(struct recording *recording, struct error *error);
