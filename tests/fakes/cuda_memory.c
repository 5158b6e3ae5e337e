/* The fake driver's memory, which is the host's, and the work that really computes in it. That work
 * takes the time and energy that board.h gives for what it was counted to do. */
#include <cuda.h>
#include <math.h>

#include "base/memory.h"
#include "fakes/board.h"
#include "fakes/hammer_kernels.h"

#define MAX_THREADS 1024

/* A launch that repeats the one before on the same data need not be run again. */
static struct {
    const char *name;
    unsigned blocks;
    struct hammer_arguments arguments;
    struct kernel_counts counts;
    uint32_t digests[MAX_THREADS];
} last;

static void *host_address(CUdeviceptr address)
{
    return (void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
}

CUresult cuMemGetInfo(size_t *free, size_t *total)
{
    *total = FAKE_MEMORY_BYTES;
    *free = fake_quirk("full") ? 0 : FAKE_MEMORY_BYTES;
    return CUDA_SUCCESS;
}

/* What is larger is never touched. */
CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize)
{
    void *memory = bytesize > FAKE_MEMORY_BYTES ? NULL
                                                : mmap(NULL, bytesize, PROT_READ | PROT_WRITE,
                                                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *dptr = (uintptr_t)memory;
    return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoH(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount)
{
    memcpy(dstHost, host_address(srcDevice), ByteCount);
    return CUDA_SUCCESS;
}

void fake_set_memory(uint64_t address, int value, size_t bytes)
{
    if (address)
        memset(host_address(address), value, bytes);
}

void fake_spend(const char *name, double operations, double bytes)
{
    double seconds = fmax(operations / FAKE_OPERATIONS_PER_S, bytes / FAKE_BYTES_PER_S);
    double joules = operations * FAKE_OPERATION_J + bytes * FAKE_BYTE_J;
    fake_enqueue(
        (struct fake_work){name, 0, s_to_ns(seconds), .watts = seconds > 0 ? joules / seconds : 0});
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount,
                           CUstream hStream)
{
    memcpy(host_address(dstDevice), host_address(srcDevice),
           ByteCount - (fake_quirk("faulty") ? 16 : 0));
    fake_spend("copy", 0, 2.0 * (double)ByteCount);
    return CUDA_SUCCESS;
}

static void run_anew(const char *name, struct hammer_arguments arguments, unsigned blocks)
{
    last.name = name;
    last.blocks = blocks;
    last.arguments = arguments;
    memset(last.digests, 0, sizeof last.digests);
    arguments.digests = (uintptr_t)last.digests;
    hammer_kernel_run(name, &arguments, blocks, &last.counts);
}

bool fake_run_hammer(const char *name, const void *parameter, unsigned blocks)
{
    static unsigned launches;
    const struct hammer_arguments *arguments = parameter;
    if (strcmp(name, "fill_vectors") == 0 || strcmp(name, "fill_bf16") == 0)
        return hammer_kernel_run(name, arguments, blocks, &(struct kernel_counts){0});
    if (strncmp(name, "hammer_", strlen("hammer_")) != 0 || blocks * HAMMER_THREADS > MAX_THREADS)
        return false;
    if (name != last.name || blocks != last.blocks || arguments->data != last.arguments.data ||
        arguments->tiles != last.arguments.tiles || arguments->rounds != last.arguments.rounds ||
        arguments->steps != last.arguments.steps)
        run_anew(name, *arguments, blocks);
    uint32_t *digests = host_address(arguments->digests);
    for (unsigned i = 0; i < blocks * HAMMER_THREADS; i++)
        digests[i] += last.digests[i];
    digests[0] += fake_quirk("faulty") && ++launches % 8 == 0;
    fake_spend(name, last.counts.operations, last.counts.global_bytes + last.counts.shared_bytes);
    return true;
}
