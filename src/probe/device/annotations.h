/* Numbers the annotations of launches, and follows which operation XLA is running on each thread.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Sends a text that is new. Returns its number, or 0 if memory runs out. */
uint32_t annotation_number(const char *text);

/* For each push and pop of an NVTX range. */
void annotations_on_push(unsigned stack, const char *name);
void annotations_on_pop(unsigned stack);
/* The number of the operation that XLA is in on this thread, or 0. */
uint32_t annotation_of_current_operation(void);
