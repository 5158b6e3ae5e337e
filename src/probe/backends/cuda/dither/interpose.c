/* Interposes on the driver's launch functions, under LD_PRELOAD. CUPTI's callbacks would be
 * simpler, but its guide allows no launch from inside one.
 *
 * A program reaches those functions in three ways: by linking, by dlsym, or by cuGetProcAddress,
 * which the CUDA runtime in turn gets by dlsym. All three lead to the wrappers below. */
#include <cuda.h>
#include <dlfcn.h>
#include <stdatomic.h>

#include "base/memory.h"
#include "base/text.h"
#include "probe/backends/cuda/dither/pause.h"
#include "probe/support/environment.h"

#undef cuGetProcAddress

typedef void *dlsym_function(void *handle, const char *name);

/* Each launch function is followed by its variant for per-thread default streams. */
enum entry {
    KERNEL,
    KERNEL_PTSZ,
    KERNEL_EX,
    KERNEL_EX_PTSZ,
    COOPERATIVE,
    COOPERATIVE_PTSZ,
    GRAPH,
    GRAPH_PTSZ,
    LOOKUP,
    LOOKUP_V2,
    ENTRY_COUNT
};

static struct entry_point {
    const char *name;
    void *wrapper;
} const entry_points[ENTRY_COUNT];

static void *_Atomic originals[ENTRY_COUNT];

static dlsym_function *real_dlsym(void)
{
    static dlsym_function *_Atomic found;
    static const char *const versions[] = {"GLIBC_2.34", "GLIBC_2.2.5", "GLIBC_2.17"};
    for (size_t i = 0; i < COUNT_OF(versions) && !atomic_load(&found); i++)
        atomic_store(&found, (dlsym_function *)dlvsym(RTLD_NEXT, "dlsym", versions[i]));
    return atomic_load(&found);
}

static void *original(enum entry entry)
{
    void *cuda =
        atomic_load(&originals[entry]) ? NULL : dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    if (cuda)
        atomic_store(&originals[entry], real_dlsym()(cuda, entry_points[entry].name));
    return atomic_load(&originals[entry]);
}

#define FORWARD(entry, function, ...)                                                              \
    (original(entry) ? ((__typeof__(function) *)original(entry))(__VA_ARGS__)                      \
                     : CUDA_ERROR_NOT_INITIALIZED)

static void before_launch(enum entry entry, CUstream stream)
{
    bool per_thread = entry % 2;
    if (original(entry))
        pause_maybe(per_thread && !stream ? CU_STREAM_PER_THREAD : stream);
}

/* Such a launch may begin before the one ahead of it ends, and a pause would come between them. */
static bool is_dependent(const CUlaunchConfig *config)
{
    for (unsigned i = 0; config->attrs && i < config->numAttrs; i++)
        if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION &&
            config->attrs[i].value.programmaticStreamSerializationAllowed)
            return true;
    return false;
}

#define SHAPE_PARAMETERS                                                                           \
    CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ, unsigned blockDimX,     \
        unsigned blockDimY, unsigned blockDimZ, unsigned sharedMemBytes, CUstream hStream,         \
        void **kernelParams
#define SHAPE_ARGUMENTS                                                                            \
    f, gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ, sharedMemBytes, hStream,     \
        kernelParams

/* The exported name is an alias, so that the table's pointer is ours whoever else exports it. */
#define WRAPPER(name, ...)                                                                         \
    static CUresult wrap_##name(__VA_ARGS__);                                                      \
    EXPORTED __attribute__((alias("wrap_" #name))) CUresult name(__VA_ARGS__);                     \
    static CUresult wrap_##name(__VA_ARGS__)

#define LAUNCH_WRAPPERS(suffix, twin)                                                              \
    WRAPPER(cuLaunchKernel##suffix, SHAPE_PARAMETERS, void **extra)                                \
    {                                                                                              \
        before_launch(KERNEL + (twin), hStream);                                                   \
        return FORWARD(KERNEL + (twin), cuLaunchKernel, SHAPE_ARGUMENTS, extra);                   \
    }                                                                                              \
    WRAPPER(cuLaunchKernelEx##suffix, const CUlaunchConfig *config, CUfunction f,                  \
            void **kernelParams, void **extra)                                                     \
    {                                                                                              \
        if (config && !is_dependent(config))                                                       \
            before_launch(KERNEL_EX + (twin), config->hStream);                                    \
        return FORWARD(KERNEL_EX + (twin), cuLaunchKernelEx, config, f, kernelParams, extra);      \
    }                                                                                              \
    WRAPPER(cuLaunchCooperativeKernel##suffix, SHAPE_PARAMETERS)                                   \
    {                                                                                              \
        before_launch(COOPERATIVE + (twin), hStream);                                              \
        return FORWARD(COOPERATIVE + (twin), cuLaunchCooperativeKernel, SHAPE_ARGUMENTS);          \
    }                                                                                              \
    WRAPPER(cuGraphLaunch##suffix, CUgraphExec hGraphExec, CUstream hStream)                       \
    {                                                                                              \
        before_launch(GRAPH + (twin), hStream);                                                    \
        return FORWARD(GRAPH + (twin), cuGraphLaunch, hGraphExec, hStream);                        \
    }

LAUNCH_WRAPPERS(, 0)
LAUNCH_WRAPPERS(_ptsz, 1)

/* By address, not by name: a function that a later driver gives another signature stays as it is.
 */
static void *wrapper_of(void *function)
{
    for (enum entry entry = 0; function && entry < ENTRY_COUNT; entry++)
        if (function == original(entry))
            return entry_points[entry].wrapper;
    return function;
}

static CUresult wrap_found(CUresult result, void **function)
{
    if (result == CUDA_SUCCESS && function)
        *function = wrapper_of(*function);
    return result;
}

WRAPPER(cuGetProcAddress, const char *symbol, void **pfn, int cudaVersion, cuuint64_t flags)
{
    return wrap_found(FORWARD(LOOKUP, cuGetProcAddress, symbol, pfn, cudaVersion, flags), pfn);
}

WRAPPER(cuGetProcAddress_v2, const char *symbol, void **pfn, int cudaVersion, cuuint64_t flags,
        CUdriverProcAddressQueryResult *symbolStatus)
{
    return wrap_found(
        FORWARD(LOOKUP_V2, cuGetProcAddress_v2, symbol, pfn, cudaVersion, flags, symbolStatus),
        pfn);
}

/* clang-format off */
#define ENTRY_POINT(name) {#name, (void *)wrap_##name}
static const struct entry_point entry_points[ENTRY_COUNT] = {
    ENTRY_POINT(cuLaunchKernel),            ENTRY_POINT(cuLaunchKernel_ptsz),
    ENTRY_POINT(cuLaunchKernelEx),          ENTRY_POINT(cuLaunchKernelEx_ptsz),
    ENTRY_POINT(cuLaunchCooperativeKernel), ENTRY_POINT(cuLaunchCooperativeKernel_ptsz),
    ENTRY_POINT(cuGraphLaunch),             ENTRY_POINT(cuGraphLaunch_ptsz),
    ENTRY_POINT(cuGetProcAddress),          ENTRY_POINT(cuGetProcAddress_v2),
};
/* clang-format on */

static void *dlsym_wrapped(void *handle, const char *name)
{
    void *function = real_dlsym()(handle, name);
    if (!function)
        return NULL;
    function = wrapper_of(function);
    dlerror(); /* clears any error from our look-ups */
    return function;
}

static bool is_wrapped(const char *name)
{
    for (enum entry entry = 0; text_starts_with(name, "cu") && entry < ENTRY_COUNT; entry++)
        if (text_equal(name, entry_points[entry].name))
            return true;
    return false;
}

/* It must end in a tail call, since RTLD_NEXT and RTLD_DEFAULT depend on the return address. The
 * build compiles this file so that it does, and a test checks it. */
EXPORTED void *dlsym(void *restrict handle, const char *restrict name)
{
    bool ours = handle != RTLD_NEXT && handle != RTLD_DEFAULT && is_wrapped(name);
    return (ours ? dlsym_wrapped : real_dlsym())(handle, name);
}
