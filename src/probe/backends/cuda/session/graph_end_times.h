/* Repairs the end times of a graph's kernels that were in flight when tracing stopped.
 *
 * With CUPTI 13.0, a graph goes on writing its kernels' end times after their activity is disabled,
 * to the place of its last traced launch. If CUPTI has not read that launch's times by then, its
 * records get the ends of a later launch. Their starts stay right. */
#pragma once

#include <cupti.h>
#include <stdint.h>

/* If `record` is a graph's kernel that ends after `disabled_ns`, makes it end no later than the
 * next kernel of its stream in `buffer` starts. Without such a kernel, it is cut off at
 * `disabled_ns`, or after the duration of its previous launch if that is later. */
void graph_end_time_repair(CUpti_Activity *record, uint8_t *buffer, size_t filled,
                           int64_t disabled_ns);
