/* Which GPUs the program sees, by UUID, and on which of them it holds a context. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Opens the driver. Returns its CUDA version, such as 12060, or 0. */
int devices_open(void);
/* Tells the recorder what changed. It calls the driver, so never from a CUPTI callback. */
void devices_poll(void);
/* Whether CUDA had started at the last poll. NVIDIA's OpenCL also loads the probe, but does not
 * start CUDA. True if the driver cannot be queried. */
bool devices_cuda_started(void);
/* How many devices had a context at the last poll. */
int devices_with_context(void);
/* CUPTI saw a context on this device. Safe in a callback. */
void devices_saw_context(uint32_t ordinal);
/* CUPTI no longer reports new contexts, so one that is seen later may be as old as this. */
void devices_stop_watching(void);
