/* Which instructions the GPU's warps are at, and why they wait there. */
#pragma once

#include <cupti.h>
#include <stdbool.h>

/* False, with a note, if this CUPTI cannot. The others do nothing unless it could. */
bool pc_sampling_open(void);
void pc_sampling_on_resource(CUpti_CallbackId id, const CUpti_ResourceData *resource);
void pc_sampling_poll(void);
void pc_sampling_finish(void);
