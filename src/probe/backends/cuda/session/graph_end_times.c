#include "probe/backends/cuda/session/graph_end_times.h"

#include <pthread.h>

#include "base/clock.h"
#include "base/memory.h"
#include "probe/backends/cuda/cupti_api.h"

/* A later launch of a node ends at least one more duration later. */
#define MIN_OVERWRITTEN_RATIO 1.8
/* An end is confirmed by an operation that starts this soon after it. A later one may be of the
 * next stretch, with untraced launches before it. */
#define MAX_HANDOVER_NS 50000
#define NO_OPERATION UINT64_MAX

/* A cache of each graph node's last sound duration. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct node {
    uint64_t id, duration_ns;
} nodes[1 << 15];

/* The upper half of an ID is the graph's. Its nodes are numbered in the lower half. */
static struct node *slot_of(uint64_t id)
{
    const uint64_t graph_stride = 2654435761;
    return &nodes[((id >> 32) * graph_stride + id) % COUNT_OF(nodes)];
}

#define START_IF_ON_STREAM(type)                                                                   \
    (((const type *)record)->contextId == kernel->contextId &&                                     \
             ((const type *)record)->streamId == kernel->streamId                                  \
         ? ((const type *)record)->start                                                           \
         : 0)

/* Returns 0 for a record that is no operation on the kernel's stream. */
static uint64_t start_on_stream(const CUpti_Activity *record, const CUpti_ActivityKernel9 *kernel)
{
    switch (record->kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        return START_IF_ON_STREAM(CUpti_ActivityKernel9);
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        return START_IF_ON_STREAM(CUpti_ActivityMemcpy5);
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        return START_IF_ON_STREAM(CUpti_ActivityMemcpyPtoP4);
    case CUPTI_ACTIVITY_KIND_MEMSET:
        return START_IF_ON_STREAM(CUpti_ActivityMemset4);
    default:
        return 0;
    }
}

static uint64_t next_start(CUpti_ActivityKernel9 *kernel, uint8_t *buffer, size_t filled)
{
    for (CUpti_Activity *record = (void *)kernel;
         cupti.next_record(buffer, filled, &record) == CUPTI_SUCCESS;) {
        uint64_t start = start_on_stream(record, kernel);
        if (start > kernel->start)
            return start;
    }
    return NO_OPERATION;
}

/* The recorded end, unless it is both unusually late and not confirmed by the stream's next
 * operation. Returns 0 if nothing bounds it. */
static uint64_t sound_end(CUpti_ActivityKernel9 *kernel, uint64_t usual_ns, uint8_t *buffer,
                          size_t filled)
{
    if ((double)(kernel->end - kernel->start) < MIN_OVERWRITTEN_RATIO * (double)usual_ns)
        return kernel->end;
    uint64_t next = next_start(kernel, buffer, filled);
    if (kernel->end <= next && next - kernel->end < MAX_HANDOVER_NS)
        return kernel->end;
    if (usual_ns)
        return MIN(kernel->start + usual_ns, next);
    return next < kernel->end ? next : 0;
}

int64_t graph_end_times_repair(uint8_t *buffer, size_t filled, int64_t disabled_ns)
{
    int64_t untimed_ns = TIME_MAX_NS;
    pthread_mutex_lock(&lock);
    for (CUpti_Activity *record = NULL;
         cupti.next_record(buffer, filled, &record) == CUPTI_SUCCESS;) {
        CUpti_ActivityKernel9 *kernel = (void *)record;
        if (record->kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL || !kernel->graphId ||
            !kernel->start || kernel->end < kernel->start)
            continue;
        struct node *node = slot_of(kernel->graphNodeId);
        if (kernel->end > (uint64_t)disabled_ns)
            kernel->end = sound_end(kernel, node->id == kernel->graphNodeId ? node->duration_ns : 0,
                                    buffer, filled);
        if (kernel->end)
            *node = (struct node){kernel->graphNodeId, kernel->end - kernel->start};
        else if (kernel->start < (uint64_t)disabled_ns)
            untimed_ns = MIN(untimed_ns, (int64_t)kernel->start);
    }
    pthread_mutex_unlock(&lock);
    return untimed_ns;
}
