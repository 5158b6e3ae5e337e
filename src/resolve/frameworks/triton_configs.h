/* Gives each configuration of a Triton kernel a row of its own, as in "matmul [BLOCK=64]".
 * Without `record --triton`, only kernels that ran in several configurations are renamed. */
#pragma once

#include "resolve/event_sink.h"

/* Reads the host's launches once, unless that has been done. */
void triton_configs_survey(struct host_info *info);
/* Sets the name and SITE_TWIN of a site that is of such a configuration. */
void triton_configs_rename(const struct host_info *info, struct region_tree *regions,
                           struct launch_site *site);
