/* Repairs the end times of a graph's kernels that were in flight when tracing stopped.
 *
 * With CUPTI 13.0, a graph goes on writing its kernels' end times after their activity is disabled,
 * to the place of its last traced launch. If CUPTI has not read that launch's times by then, its
 * records get the ends of a later launch. Their starts stay right, and so do other records. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Call this with every buffer, since it learns each kernel's usual duration. `disabled_ns` is when
 * the buffer's stretch stopped, or TIME_MAX_NS. Returns the earliest start before then of a kernel
 * whose end is unknown, or else TIME_MAX_NS. */
int64_t graph_end_times_repair(uint8_t *buffer, size_t filled, int64_t disabled_ns);
