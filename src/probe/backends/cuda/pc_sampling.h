/* --pc-sampling: which instructions the GPU's warps are at, and why they stall there. */
#pragma once

#include <cupti.h>
#include <stdbool.h>

/* Returns false, with a note, if this CUPTI lacks PC sampling. The other functions then do
 * nothing. */
bool pc_sampling_open(void);
void pc_sampling_on_resource(CUpti_CallbackId id, const CUpti_ResourceData *resource);
void pc_sampling_poll(void);
void pc_sampling_finish(void);
