/* The driver's functions that start or end a launch group. See ../groups.c. */
#include <errno.h>
#include <stdatomic.h>

#include "probe/backends/cuda/groups/link.h"
#include "probe/backends/cuda/interpose/launch.h"
#include "probe/backends/cuda/interpose/redirect.h"

#define MAX_DEVICES 256

static const struct group_hooks *_Atomic hooks;
static atomic_int retains[MAX_DEVICES]; /* of each primary context; never more than the driver's */

EXPORTED groups_attach_function ergtrace_groups_attach;

void ergtrace_groups_attach(const struct group_hooks *of_probe)
{
    hooks = of_probe;
}

#define CALL_HOOK(call)                                                                            \
    do {                                                                                           \
        int saved_errno = errno;                                                                   \
        if (hooks)                                                                                 \
            call;                                                                                  \
        errno = saved_errno;                                                                       \
    } while (0)

CUresult launch_intercept(const struct launch_call *call)
{
    struct group_stream *stream = NULL;
    CALL_HOOK(stream = hooks->before_work(call->stream));
    CUresult result = call->forward(call);
    CALL_HOOK(hooks->after_work(stream));
    return result;
}

/* A copy may wait for the device, so other threads' launches must not wait for it to return. */
static void before_transfer(CUstream stream)
{
    if (stream != CU_STREAM_PER_THREAD)
        hooks->after_work(hooks->before_work(stream));
}

#define LIST(...) __VA_ARGS__

/* Wraps a function that has the parameter hStream, and its variant for per-thread streams. */
#define STREAM_WRAPPERS(name, hook, parameters, arguments)                                         \
    WRAPPER(name, LIST parameters)                                                                 \
    {                                                                                              \
        CALL_HOOK(hook(hStream));                                                                  \
        return FORWARD(name, LIST arguments);                                                      \
    }                                                                                              \
    WRAPPER(name##_ptsz, LIST parameters)                                                          \
    {                                                                                              \
        CALL_HOOK(hook(hStream ? hStream : CU_STREAM_PER_THREAD));                                 \
        return FORWARD(name##_ptsz, LIST arguments);                                               \
    }

/* clang-format off */
STREAM_WRAPPERS(cuMemcpyAsync, before_transfer,
    (CUdeviceptr dst, CUdeviceptr src, size_t ByteCount, CUstream hStream),
    (dst, src, ByteCount, hStream))
STREAM_WRAPPERS(cuMemcpyHtoDAsync_v2, before_transfer,
    (CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount, CUstream hStream),
    (dstDevice, srcHost, ByteCount, hStream))
STREAM_WRAPPERS(cuMemcpyDtoHAsync_v2, before_transfer,
    (void *dstHost, CUdeviceptr srcDevice, size_t ByteCount, CUstream hStream),
    (dstHost, srcDevice, ByteCount, hStream))
STREAM_WRAPPERS(cuMemcpyDtoDAsync_v2, before_transfer,
    (CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount, CUstream hStream),
    (dstDevice, srcDevice, ByteCount, hStream))
STREAM_WRAPPERS(cuMemcpy2DAsync_v2, before_transfer,
    (const CUDA_MEMCPY2D *pCopy, CUstream hStream),
    (pCopy, hStream))
STREAM_WRAPPERS(cuMemcpy3DAsync_v2, before_transfer,
    (const CUDA_MEMCPY3D *pCopy, CUstream hStream),
    (pCopy, hStream))
STREAM_WRAPPERS(cuMemcpyPeerAsync, before_transfer,
    (CUdeviceptr dstDevice, CUcontext dstContext, CUdeviceptr srcDevice, CUcontext srcContext,
     size_t ByteCount, CUstream hStream),
    (dstDevice, dstContext, srcDevice, srcContext, ByteCount, hStream))
#if CUDA_VERSION >= 13000
STREAM_WRAPPERS(cuMemcpyBatchAsync_v2, before_transfer,
    (CUdeviceptr *dsts, CUdeviceptr *srcs, size_t *sizes, size_t count, CUmemcpyAttributes *attrs,
     size_t *attrsIdxs, size_t numAttrs, CUstream hStream),
    (dsts, srcs, sizes, count, attrs, attrsIdxs, numAttrs, hStream))
#endif
STREAM_WRAPPERS(cuMemsetD8Async, before_transfer,
    (CUdeviceptr dstDevice, unsigned char uc, size_t N, CUstream hStream),
    (dstDevice, uc, N, hStream))
/* Work on a side stream ends with an event. A group that stayed open after it would overlap the
 * other streams' work, and take a share of its energy. */
STREAM_WRAPPERS(cuEventRecord, hooks->before_pause,
    (CUevent hEvent, CUstream hStream),
    (hEvent, hStream))
STREAM_WRAPPERS(cuEventRecordWithFlags, hooks->before_pause,
    (CUevent hEvent, CUstream hStream, unsigned flags),
    (hEvent, hStream, flags))
/* This is also how a stream joins another's capture. */
STREAM_WRAPPERS(cuStreamWaitEvent, hooks->before_pause,
    (CUstream hStream, CUevent hEvent, unsigned Flags),
    (hStream, hEvent, Flags))
STREAM_WRAPPERS(cuStreamBeginCapture_v2, hooks->before_pause,
    (CUstream hStream, CUstreamCaptureMode mode),
    (hStream, mode))
#if CUDA_VERSION >= 12030
STREAM_WRAPPERS(cuStreamBeginCaptureToGraph, hooks->before_pause,
    (CUstream hStream, CUgraph hGraph, const CUgraphNode *dependencies,
     const CUgraphEdgeData *dependencyData, size_t numDependencies, CUstreamCaptureMode mode),
    (hStream, hGraph, dependencies, dependencyData, numDependencies, mode))
#endif
/* clang-format on */

#define WAIT_WRAPPER(name, default_stream)                                                         \
    WRAPPER(name, CUstream hStream)                                                                \
    {                                                                                              \
        struct group_stream *stream = NULL;                                                        \
        CALL_HOOK(stream = hooks->before_stream_wait(hStream ? hStream : (default_stream)));       \
        CUresult result = FORWARD(name, hStream);                                                  \
        CALL_HOOK(hooks->after_stream_wait(stream));                                               \
        return result;                                                                             \
    }

WAIT_WRAPPER(cuStreamSynchronize, CU_STREAM_LEGACY)
WAIT_WRAPPER(cuStreamSynchronize_ptsz, CU_STREAM_PER_THREAD)

EXPORTED __typeof__(cuEventRecord) ergtrace_groups_record_event;

CUresult ergtrace_groups_record_event(CUevent hEvent, CUstream hStream)
{
    return FORWARD(cuEventRecord, hEvent, hStream);
}

WRAPPER(cuDevicePrimaryCtxRetain, CUcontext *pctx, CUdevice dev)
{
    CUresult result = FORWARD(cuDevicePrimaryCtxRetain, pctx, dev);
    if (hooks && result == CUDA_SUCCESS && dev >= 0 && dev < MAX_DEVICES)
        retains[dev]++;
    return result;
}

/* Some libraries retain and release a context around each operation. Only the last release ends
 * it. */
static void before_release(CUdevice device)
{
    int count = device >= 0 && device < MAX_DEVICES ? retains[device] : 0;
    while (count && !atomic_compare_exchange_weak(&retains[device], &count, count - 1)) {
    }
    if (count <= 1)
        hooks->before_primary_context_end(device);
}

static void before_reset(CUdevice device)
{
    if (device >= 0 && device < MAX_DEVICES)
        retains[device] = 0;
    hooks->before_primary_context_end(device);
}

#define END_WRAPPER(name, hook, type, parameter)                                                   \
    WRAPPER(name, type parameter)                                                                  \
    {                                                                                              \
        CALL_HOOK(hook(parameter));                                                                \
        return FORWARD(name, parameter);                                                           \
    }

/* The CUDA runtime asks for the first versions of some of these, which cuda.h renames. */
#undef cuStreamDestroy
#undef cuCtxDestroy
#undef cuDevicePrimaryCtxRelease
#undef cuDevicePrimaryCtxReset

END_WRAPPER(cuStreamDestroy, hooks->before_stream_end, CUstream, hStream)
END_WRAPPER(cuStreamDestroy_v2, hooks->before_stream_end, CUstream, hStream)
END_WRAPPER(cuCtxDestroy, hooks->before_context_end, CUcontext, ctx)
END_WRAPPER(cuCtxDestroy_v2, hooks->before_context_end, CUcontext, ctx)
END_WRAPPER(cuCtxDetach, hooks->before_context_end, CUcontext, ctx)
END_WRAPPER(cuDevicePrimaryCtxRelease, before_release, CUdevice, dev)
END_WRAPPER(cuDevicePrimaryCtxRelease_v2, before_release, CUdevice, dev)
END_WRAPPER(cuDevicePrimaryCtxReset, before_reset, CUdevice, dev)
END_WRAPPER(cuDevicePrimaryCtxReset_v2, before_reset, CUdevice, dev)
END_WRAPPER(cuCtxSynchronize_v2, hooks->before_context_wait, CUcontext, ctx)

#if CUDA_VERSION >= 12040
WRAPPER(cuGreenCtxDestroy, CUgreenCtx hCtx)
{
    CALL_HOOK(hooks->before_context_end(NULL));
    return FORWARD(cuGreenCtxDestroy, hCtx);
}
#endif

WRAPPER(cuCtxSynchronize, void)
{
    CALL_HOOK(hooks->before_context_wait(NULL));
    CUresult (*original)(void) = redirect_original(&entry_cuCtxSynchronize);
    return original ? original() : CUDA_ERROR_NOT_INITIALIZED;
}
