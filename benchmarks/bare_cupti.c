/* The baseline for overhead.py: collects CUPTI's kernel and copy records, and discards them. */
#include <cupti.h>
#include <dlfcn.h>

#include "probe/backends/cuda/cupti_search.h"

#define BUFFER_BYTES (8 << 20)

static void CUPTIAPI lend(uint8_t **buffer, size_t *size, size_t *max_records)
{
    *buffer = malloc(*size = BUFFER_BYTES);
    *max_records = 0;
}

static void CUPTIAPI discard(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                             size_t filled)
{
    (void)context, (void)stream, (void)size, (void)filled;
    free(buffer);
}

static bool attach(void *library)
{
    __typeof__(cuptiActivityRegisterCallbacks) *set_buffers =
        dlsym(library, "cuptiActivityRegisterCallbacks");
    __typeof__(cuptiActivityEnable) *enable = dlsym(library, "cuptiActivityEnable");
    return set_buffers(lend, discard) == CUPTI_SUCCESS &&
           enable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) == CUPTI_SUCCESS &&
           enable(CUPTI_ACTIVITY_KIND_MEMCPY) == CUPTI_SUCCESS;
}

int InitializeInjection(void);

int InitializeInjection(void)
{
    if (!cupti_search(CUDA_VERSION / 1000, attach))
        abort();
    return 1;
}
