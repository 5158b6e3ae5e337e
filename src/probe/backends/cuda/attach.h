/* What the rest of the probe asks of its CUDA part. A build without CUPTI's headers has
 * probe/without_cuda.c in its place. */
#pragma once

#include <stdbool.h>

/* For a program whose driver was started without the injection, if it has one. */
void cuda_start_late(void);
/* Hands over the launches that CUPTI holds, and stops tracing. */
void cuda_finish(void);
/* Whether launches get the device's timestamps. */
bool cuda_is_traced(void);
/* False in a forked child, which must leave CUPTI alone. Safe in a signal handler. */
bool cuda_is_ours(void);
/* From now on, or from when CUDA starts, each launch leaves a mark on its thread. */
void cuda_mark_launches(void);
