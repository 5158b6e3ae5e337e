/* Copies a profile's figures into a snapshot, as lists that lead to one another. */
#pragma once

#include "report/profile.h"
#include "top/figures/snapshot.h"
#include "trace/jobs/joint.h"

/* The snapshot's `window` and `has_requests` must be set. The latter needs both views of requests
 * to be prepared. `is_cut` says that the window is less than the whole of an ended run. `joint` is
 * that of the recording, and may be NULL. */
void snapshot_add_profile(struct snapshot *snapshot, const struct profile *profile,
                          const struct joint *joint, bool is_cut);
