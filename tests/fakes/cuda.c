/* A fake CUDA driver, compiled against the real header. A kernel takes a struct bench_arguments and
 * runs for a tenth of a microsecond a round. One named like "x@300" draws 300 W above idle. */
#include <cuda.h>
#include <dlfcn.h>
#include <pthread.h>

#include "base/memory.h"
#include "bench/cuda/kernel_abi.h"
#include "fakes/board.h"
#include "fakes/hooks.h"

/* How far the host can run ahead. A deep queue keeps the GPU busy while a virtual machine pauses,
 * but a short program is then over before the recorder can start or stop its tracing. */
#define QUEUE_NS ((fake_quirk("deep-queue") ? 400 : 30) * NS_PER_MS)
#define GAP_NS 1200
#define PER_THREAD_STREAM_ID 99

struct CUctx_st {
    int ordinal;
    atomic_bool active;
};

struct CUstream_st {
    uint32_t id;
    int64_t busy_until_ns[FAKE_GPUS];
    bool capturing;
    struct fake_work captured[64]; /* a stream doubles as the graph that it captured */
    size_t captured_count;
};

void (*fake_observer)(const struct fake_work *work);
struct fake_hooks fake_hooks;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool initialised;
static struct CUctx_st contexts[FAKE_GPUS];
static struct CUstream_st streams[16], per_thread_stream = {PER_THREAD_STREAM_ID};
static _Thread_local CUcontext current;
static int64_t all_done_ns;

/* CUDA_VISIBLE_DEVICES is single digits between commas. */
static int board_of(int ordinal)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    return visible ? visible[2 * (size_t)ordinal] - '0' : ordinal;
}

static void announce_call(CUpti_CallbackId id)
{
    if (fake_hooks.call)
        fake_hooks.call(id);
}

static void announce_resource(CUpti_CallbackId id, CUcontext context, const void *image)
{
    if (fake_hooks.resource)
        fake_hooks.resource(id, context, image);
}

CUresult cuInit(unsigned Flags)
{
    const char *path = getenv("CUDA_INJECTION64_PATH");
    void *probe = path && !initialised ? dlopen(path, RTLD_NOW) : NULL;
    if (probe)
        ((int (*)(void))dlsym(probe, "InitializeInjection"))();
    initialised = true;
    return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char **pStr)
{
    *pStr = "CUDA_ERROR_FAKE";
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *driverVersion)
{
    *driverVersion = fake_quirk("driver-12") ? 12040 : 13000;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    *count = visible ? (int)(strlen(visible) + 1) / 2 : fake_gpu_count();
    return initialised ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice dev)
{
    *uuid = (CUuuid){{(char)(0xa0 + board_of(dev)), (char)fake_quirk("mig"), [15] = (char)0xff}};
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char *pciBusId, int len, CUdevice dev)
{
    snprintf(pciBusId, (size_t)len, "0000:%02X:00.0",
             fake_quirk("odd-pci") ? 0 : 0x3a + board_of(dev));
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev)
{
    snprintf(name, (size_t)len, "Fake GPU %d", board_of(dev));
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev)
{
    if (attrib == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)
        *pi = fake_quirk("tiny") ? 1 : 132;
    else if (attrib == CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)
        *pi = FAKE_L2_BYTES;
    else if (attrib == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)
        *pi = fake_quirk("turing") ? 7 : 9;
    else if (attrib == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)
        *pi = fake_quirk("turing") ? 5 : 0;
    else
        return CUDA_ERROR_INVALID_VALUE;
    return CUDA_SUCCESS;
}

static void swap_pid(CUdevice dev, int from, int to)
{
    for (int slot = 0; slot < 8; slot++)
        if (atomic_compare_exchange_strong(&fake_board()[board_of(dev)].pids[slot], &(int){from},
                                           to))
            return;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev)
{
    *pctx = &contexts[dev];
    contexts[dev].ordinal = dev;
    if (atomic_exchange(&contexts[dev].active, true))
        return CUDA_SUCCESS;
    swap_pid(dev, 0, getpid());
    if (fake_observer)
        fake_observer(&(struct fake_work){"context", .device = (uint32_t)dev});
    announce_resource(CUPTI_CBID_RESOURCE_CONTEXT_CREATED, *pctx, NULL);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice dev)
{
    announce_resource(CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, &contexts[dev], NULL);
    contexts[dev].active = false;
    swap_pid(dev, getpid(), 0);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice dev, unsigned *flags, int *active)
{
    *flags = 0;
    *active = contexts[dev].active;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext ctx)
{
    current = ctx;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *pctx)
{
    *pctx = current;
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void)
{
    clock_sleep_ns(MAX(all_done_ns - clock_now_ns(), 0));
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    announce_resource(CUPTI_CBID_RESOURCE_MODULE_LOADED, current, image);
    return CUDA_SUCCESS;
}

CUresult cuLibraryLoadData(CUlibrary *library, const void *code, CUjit_option *jitOptions,
                           void **jitOptionsValues, unsigned numJitOptions,
                           CUlibraryOption *libraryOptions, void **libraryOptionValues,
                           unsigned numLibraryOptions)
{
    return CUDA_SUCCESS;
}

/* A function is its name. */
CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name)
{
    *hfunc = (CUfunction)name;
    return CUDA_SUCCESS;
}

CUresult cuLibraryGetKernel(CUkernel *pKernel, CUlibrary library, const char *name)
{
    *pKernel = (CUkernel)name;
    return CUDA_SUCCESS;
}

CUresult cuKernelGetFunction(CUfunction *pFunc, CUkernel kernel)
{
    *pFunc = (CUfunction)kernel;
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *phStream, unsigned Flags)
{
    static _Atomic uint32_t created;
    uint32_t id = ++created;
    streams[id].id = id;
    *phStream = &streams[id];
    return CUDA_SUCCESS;
}

static CUstream resolve(CUstream stream)
{
    if (stream == CU_STREAM_PER_THREAD)
        return &per_thread_stream;
    return stream ? stream : &streams[0];
}

CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode mode)
{
    hStream->capturing = true;
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph)
{
    hStream->capturing = false;
    *phGraph = (CUgraph)hStream;
    return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus *captureStatus)
{
    *captureStatus = resolve(hStream)->capturing ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                                 : CU_STREAM_CAPTURE_STATUS_NONE;
    return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    return CUDA_SUCCESS;
}

static double watts_of(const char *name)
{
    if (strrchr(name, '@'))
        return strtod(strrchr(name, '@') + 1, NULL);
    unsigned sum = 0;
    for (const char *c = name; *c; c++)
        sum = sum * 31 + (unsigned char)*c;
    return strcmp(name, "ergtrace_pause") == 0 ? 0 : 50 + sum % 450;
}

/* `work` comes with its duration in end_ns. */
static CUresult enqueue(CUstream stream, struct fake_work work)
{
    stream = resolve(stream);
    if (stream->capturing) {
        if (stream->captured_count == COUNT_OF(stream->captured))
            return CUDA_ERROR_OUT_OF_MEMORY;
        stream->captured[stream->captured_count++] = work;
        return CUDA_SUCCESS;
    }
    pthread_mutex_lock(&lock);
    int64_t now_ns = clock_now_ns(), *busy_until_ns = &stream->busy_until_ns[current->ordinal];
    work.device = (uint32_t)current->ordinal;
    work.stream = stream->id;
    work.start_ns = MAX(now_ns, *busy_until_ns + (work.end_ns ? GAP_NS : 0));
    *busy_until_ns = work.end_ns += work.start_ns;
    all_done_ns = MAX(all_done_ns, work.end_ns);
    struct fake_gpu *gpu = &fake_board()[board_of(current->ordinal)];
    double watts = work.watts > 0 ? work.watts : watts_of(work.name);
    for (int64_t bin = work.start_ns / FAKE_BIN_NS; bin * FAKE_BIN_NS < work.end_ns; bin++) {
        int64_t inside_ns =
            MIN(work.end_ns, (bin + 1) * FAKE_BIN_NS) - MAX(work.start_ns, bin * FAKE_BIN_NS);
        gpu->microjoules[bin % FAKE_BINS] += (uint32_t)(watts * (double)inside_ns / 1e3 + 0.5);
    }
    if (fake_observer)
        fake_observer(&work);
    pthread_mutex_unlock(&lock);
    int64_t queue_ns = QUEUE_NS;
    if (work.start_ns - now_ns > queue_ns)
        clock_sleep_ns(work.start_ns - now_ns - queue_ns / 2);
    return CUDA_SUCCESS;
}

void fake_enqueue(struct fake_work work)
{
    enqueue(NULL, work);
}

static CUresult launch(CUfunction f, unsigned blocks, unsigned threads, CUstream stream,
                       void **parameters)
{
    announce_call(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel);
    const char *name = (const char *)f;
    if (fake_run_hammer(name, parameters[0], blocks))
        return CUDA_SUCCESS;
    int64_t duration_ns = strcmp(name, "ergtrace_pause") == 0
                              ? *(int64_t *)parameters[0]
                              : 100 * (int64_t)((struct bench_arguments *)parameters[0])->rounds;
    return enqueue(stream,
                   (struct fake_work){name, 0, duration_ns, .blocks = blocks, .threads = threads});
}

#define SHAPE                                                                                      \
    CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ, unsigned blockDimX,     \
        unsigned blockDimY, unsigned blockDimZ, unsigned sharedMemBytes, CUstream hStream,         \
        void **kernelParams

CUresult cuLaunchKernel(SHAPE, void **extra)
{
    return launch(f, gridDimX, blockDimX, hStream, kernelParams);
}

CUresult cuLaunchKernel_ptsz(SHAPE, void **extra)
{
    return launch(f, gridDimX, blockDimX, hStream ? hStream : CU_STREAM_PER_THREAD, kernelParams);
}

CUresult cuLaunchCooperativeKernel(SHAPE)
{
    return launch(f, gridDimX, blockDimX, hStream, kernelParams);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction f, void **kernelParams,
                          void **extra)
{
    return launch(f, config->gridDimX, config->blockDimX, config->hStream, kernelParams);
}

CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream)
{
    announce_call(CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch);
    CUstream graph = (CUstream)hGraphExec;
    for (size_t i = 0; i < graph->captured_count; i++) {
        graph->captured[i].graph = 1;
        enqueue(hStream, graph->captured[i]);
    }
    return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount)
{
    announce_call(CUPTI_DRIVER_TRACE_CBID_cuMemcpyHtoD_v2);
    return enqueue(NULL, (struct fake_work){"copy", 0, 5000, .blocks = (uint32_t)ByteCount});
}

CUresult cuMemsetD8(CUdeviceptr dstDevice, unsigned char uc, size_t N)
{
    announce_call(CUPTI_DRIVER_TRACE_CBID_cuMemsetD8_v2);
    fake_set_memory(dstDevice, uc, N);
    return enqueue(NULL, (struct fake_work){"memset", 0, 2000, .blocks = (uint32_t)N});
}

CUresult cuGetProcAddress(const char *symbol, void **pfn, int cudaVersion, cuuint64_t flags,
                          CUdriverProcAddressQueryResult *symbolStatus)
{
    bool per_thread = flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    *pfn = per_thread ? (void *)cuLaunchKernel_ptsz : (void *)cuLaunchKernel;
    return strcmp(symbol, "cuLaunchKernel") == 0 ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}
