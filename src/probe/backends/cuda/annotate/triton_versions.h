/* Tells apart the functions that Triton compiled under one name, without help from Python. */
#pragma once

#include "trace/events.h"

/* The annotation of a kernel's record, or 0 if it is of the first function with that name. `name`
 * must be CUPTI's own pointer. */
uint32_t triton_version_of(const char *name, const struct launch_config *config);
