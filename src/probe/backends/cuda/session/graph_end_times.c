#include "probe/backends/cuda/session/graph_end_times.h"

#include "base/memory.h"
#include "probe/backends/cuda/cupti_api.h"

static CUpti_ActivityKernel9 *as_kernel(CUpti_Activity *record)
{
    return record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL ? (void *)record : NULL;
}

/* Of the same node's last launch before this one in the buffer, or 0. */
static uint64_t previous_duration_ns(CUpti_Activity *record, uint8_t *buffer, size_t filled)
{
    uint64_t duration_ns = 0;
    for (CUpti_Activity *earlier = NULL;
         cupti.next_record(buffer, filled, &earlier) == CUPTI_SUCCESS && earlier != record;) {
        const CUpti_ActivityKernel9 *kernel = as_kernel(earlier);
        if (kernel && kernel->graphNodeId == as_kernel(record)->graphNodeId)
            duration_ns = kernel->end - kernel->start;
    }
    return duration_ns;
}

void graph_end_time_repair(CUpti_Activity *record, uint8_t *buffer, size_t filled,
                           int64_t disabled_ns)
{
    CUpti_ActivityKernel9 *kernel = as_kernel(record);
    if (!kernel || !kernel->graphId || kernel->end <= (uint64_t)disabled_ns)
        return;
    for (CUpti_Activity *later = record;
         cupti.next_record(buffer, filled, &later) == CUPTI_SUCCESS;) {
        const CUpti_ActivityKernel9 *next = as_kernel(later);
        if (next && next->contextId == kernel->contextId && next->streamId == kernel->streamId &&
            next->start > kernel->start) {
            kernel->end = MIN(kernel->end, next->start);
            return;
        }
    }
    uint64_t usual_end = kernel->start + previous_duration_ns(record, buffer, filled);
    kernel->end = MIN(kernel->end, MAX(usual_end, (uint64_t)disabled_ns));
}
