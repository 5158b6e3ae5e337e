#include "probe/backends/cuda/replay/dip/dip.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/os/debug_log.h"
#include "probe/backends/cuda/replay/device/driver.h"
#include "probe/backends/cuda/replay/device/tool_kernels.h"
#include "probe/backends/cuda/replay/dip/load_kernels.h"
#include "probe/backends/cuda/replay/hold/gate.h"
#include "probe/backends/cuda/replay/hold/watchdog.h"
#include "probe/backends/cuda/replay/labels.h"
#include "probe/backends/cuda/replay/messages.h"

/* The clock first falls about 35 ms into a load, and then goes on falling. Loads of different
 * lengths leave it at different levels. */
#define MIN_LOAD_NS (50 * NS_PER_MS)
#define LOAD_STEPS 7                     /* of length; the longest comes first */
#define BUFFER_BYTES ((size_t)256 << 20) /* several times an L2 cache */
#define BUFFER_UNIT_BYTES ((size_t)LOAD_THREADS * LOAD_STEP_BYTES) /* so that warps stay whole */
#define BYTES_PER_LAUNCH ((size_t)2 << 30)                         /* about 1 ms on an H100 */
#define BLOCKS_PER_MULTIPROCESSOR 6
#define MIN_FALL_PERCENT 3
#define MAX_FUTILE_LOADS 2
#define MARKER_PERIOD_NS (2500 * NS_PER_US) /* a marker takes under 1% of that */

/* These belong to the thread that holds the program. */
static struct {
    int count;
    bool failed, faulted, has_lowered_clock;
    int64_t highest_mhz;
} loads;

/* A host may be far ahead of its device. So time passes by the host's clock, or by the usual
 * durations of the launches, whichever is faster. */
static struct {
    pthread_mutex_t lock;
    atomic_bool active;
    CUcontext context;
    CUfunction function;
    int64_t now_ns, due_ns, until_ns;
} markers = {.lock = PTHREAD_MUTEX_INITIALIZER};

struct load {
    CUfunction functions[LOAD_KERNEL_COUNT];
    struct load_buffer buffer;
    unsigned blocks;
    CUstream stream;
    CUevent events[2];
};

static bool launch(CUfunction function, unsigned blocks, unsigned threads,
                   struct load_buffer buffer, CUstream stream)
{
    void *arguments[] = {&buffer.address, &buffer.bytes, &buffer.passes};
    return DRIVER_CALL(cuLaunchKernel, function, blocks, 1, 1, threads, 1, 1, 0, stream, arguments,
                       NULL);
}

static bool launch_marker(CUfunction function, CUstream stream)
{
    return launch(function, 1, 1, (struct load_buffer){0}, stream);
}

static bool open_load(struct load *load)
{
    CUdevice device;
    int multiprocessors = 0;
    size_t free_bytes = 0, total_bytes = 0;
    if (!tool_kernels_load() || !load_kernels_find(load->functions) ||
        !DRIVER_CALL(cuCtxGetDevice, &device) ||
        !DRIVER_CALL(cuDeviceGetAttribute, &multiprocessors,
                     CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device) ||
        !DRIVER_CALL(cuMemGetInfo, &free_bytes, &total_bytes))
        return false;
    load->blocks = BLOCKS_PER_MULTIPROCESSOR * (unsigned)multiprocessors;
    size_t bytes = MIN(BUFFER_BYTES, free_bytes / 2) / BUFFER_UNIT_BYTES * BUFFER_UNIT_BYTES;
    load->buffer = (struct load_buffer){0, bytes, 1};
    return bytes && DRIVER_CALL(cuMemAlloc, &load->buffer.address, bytes) &&
           DRIVER_CALL(cuStreamCreate, &load->stream, CU_STREAM_NON_BLOCKING) &&
           DRIVER_CALL(cuEventCreate, &load->events[0], CU_EVENT_DISABLE_TIMING) &&
           DRIVER_CALL(cuEventCreate, &load->events[1], CU_EVENT_DISABLE_TIMING);
}

static void close_load(struct load *load)
{
    if (load->stream) {
        CUresult result = driver.cuStreamSynchronize(load->stream);
        /* The second means that another thread is ending the process. */
        loads.faulted = result != CUDA_SUCCESS && result != CUDA_ERROR_DEINITIALIZED;
        driver.cuStreamDestroy(load->stream);
    }
    for (size_t i = 0; i < COUNT_OF(load->events); i++)
        if (load->events[i])
            driver.cuEventDestroy(load->events[i]);
    if (load->buffer.address)
        driver.cuMemFree(load->buffer.address);
}

/* Keeps two launches queued, so that the device never waits and the load ends on time. */
static bool burn(const struct load *load, int64_t duration_ns)
{
    struct load_buffer buffer = load->buffer;
    bool ran = launch(load->functions[LOAD_FILL], load->blocks, LOAD_THREADS, buffer, load->stream);
    buffer.passes = BYTES_PER_LAUNCH / BUFFER_BYTES;
    int64_t until_ns = clock_now_ns() + duration_ns;
    for (size_t i = 0; ran && clock_now_ns() < until_ns; i++)
        ran =
            launch_marker(load->functions[LOAD_CYCLES], load->stream) &&
            launch(load->functions[LOAD_BURN], load->blocks, LOAD_THREADS, buffer, load->stream) &&
            DRIVER_CALL(cuEventRecord, load->events[i % 2], load->stream) &&
            (i == 0 || DRIVER_CALL(cuEventSynchronize, load->events[(i + 1) % 2]));
    return ran;
}

static void start_markers(CUfunction function)
{
    pthread_mutex_lock(&markers.lock);
    driver.cuCtxGetCurrent(&markers.context);
    markers.function = function;
    markers.now_ns = markers.due_ns = clock_now_ns();
    markers.until_ns = markers.now_ns + DIP_MARKED_NS;
    atomic_store(&markers.active, true);
    pthread_mutex_unlock(&markers.lock);
}

static void run_load(void *argument)
{
    (void)argument;
    /* A stride of 3 mixes long and short loads, so that a short run gets both. */
    int64_t step = 3 * loads.count++ % LOAD_STEPS;
    int64_t duration_ns = MAX_LOAD_NS - step * (MAX_LOAD_NS - MIN_LOAD_NS) / (LOAD_STEPS - 1);
    struct load load = {0};
    if (open_load(&load)) {
        int64_t before_mhz = tool_read_clock_mhz(load.buffer.address, load.stream);
        loads.failed = !burn(&load, duration_ns);
        int64_t after_mhz = tool_read_clock_mhz(load.buffer.address, load.stream);
        DEBUG_LOG("replay", "a load of %ld ms took the clock from %ld to %ld MHz",
                  duration_ns / NS_PER_MS, before_mhz, after_mhz);
        loads.highest_mhz = MAX(loads.highest_mhz, before_mhz);
        loads.has_lowered_clock |=
            after_mhz && 100 * after_mhz < (100 - MIN_FALL_PERCENT) * loads.highest_mhz;
    }
    close_load(&load);
    if (!loads.failed)
        start_markers(load.functions[LOAD_CYCLES]);
}

bool dip_is_possible(void)
{
    return !loads.failed && (loads.has_lowered_clock || loads.count < MAX_FUTILE_LOADS) &&
           !kernel_is_skipped(LOAD_KERNEL_NAME);
}

/* The clock is the whole board's, so a load would slow the other users of a MIG or MPS device. */
static bool device_is_shared(void)
{
    CUdevice device;
    char name[256] = "";
    int under_mps = 0;
    if (!DRIVER_CALL(cuCtxGetDevice, &device))
        return false;
    driver.cuDeviceGetName(name, sizeof name, device);
    driver.cuDeviceGetAttribute(&under_mps, CU_DEVICE_ATTRIBUTE_MPS_ENABLED, device);
    return under_mps || strstr(name, " MIG ");
}

void dip_run_load(void)
{
    struct target target = {.name = LOAD_KERNEL_NAME,
                            .name_hash = replay_name_hash(LOAD_KERNEL_NAME)};
    loads.failed = true; /* if the work cannot start */
    struct label label = label_set((struct label){LABEL_OWN});
    bool is_shared = device_is_shared();
    if (!is_shared)
        watchdog_run(run_load, NULL, &target);
    if (loads.faulted)
        watchdog_report(&target, REFUSAL_FAULTED);
    if (loads.failed)
        replay_send_note("--replay does not lower the clock, because %s",
                         is_shared ? "the GPU is shared through MIG or MPS"
                                   : "its load could not run; the GPU's memory may be full");
    label_set(label);
}

bool dip_is_recovering(void)
{
    return atomic_load(&markers.active);
}

static CUfunction claim_marker(int64_t usual_ns, bool may_insert)
{
    CUcontext context = NULL;
    CUfunction function = NULL;
    driver.cuCtxGetCurrent(&context);
    pthread_mutex_lock(&markers.lock);
    markers.now_ns = MAX(markers.now_ns, clock_now_ns());
    if (markers.now_ns >= markers.until_ns) {
        atomic_store(&markers.active, false);
    } else if (context == markers.context) {
        if (may_insert && markers.now_ns >= markers.due_ns) {
            markers.due_ns = markers.now_ns + MARKER_PERIOD_NS;
            function = markers.function;
        }
        markers.now_ns += usual_ns;
    }
    pthread_mutex_unlock(&markers.lock);
    return function;
}

void dip_stop_markers(void)
{
    atomic_store(&markers.active, false);
}

void dip_mark(const struct launch_call *call, int64_t usual_ns)
{
    struct label label = label_set((struct label){LABEL_OWN});
    /* A captured marker would become part of the program's graph. */
    CUfunction marker = claim_marker(usual_ns, !gate_is_capturing() && !launch_is_dependent(call));
    if (marker)
        launch_marker(marker, call->stream);
    label_set(label);
}
