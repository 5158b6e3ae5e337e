/* Whether each probe can work here. A probe is one row of the table. */
#include <link.h>
#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/os/install.h"
#include "cli/doctor.h"
#include "probe/backends/cuda/cupti_search.h"
#include "record/injection/backends.h"
#include "record/injection/elf_deps.h"
#include "sensor/common/vendor_library.h"
#include "trace/ipc/messages.h"

#define DRIVER_PARAMETERS "/proc/driver/nvidia/params"

/* A check returns whether it passed. It sets `said` to the cause and the remedy if not, and may
 * set it to what it found if so. */
typedef bool (*check)(struct error *said);

static bool has_library(const char *name, bool preloaded, struct error *said)
{
    char *relative = new_string("lib/ergtrace/%s", name), *path = install_find(relative);
    if (!path)
        error_set(said, "%s is missing; keep bin/ and lib/ side by side, or build again", relative);
    else if (preloaded && strpbrk(path, " :"))
        error_set(said, "LD_PRELOAD cannot hold a path with a space or a colon; install ergtrace "
                        "elsewhere");
    free(relative);
    free(path);
    return !error_is_set(said);
}

static bool is_free(const char *variable, struct error *said)
{
    const char *tool = getenv(variable);
    return !tool || !*tool || text_ends_with(tool, PROBE_FILE_NAME) ||
           error_set(said, "%s names another tool (%s); unset it", variable, tool);
}

static bool was_built_with(bool had_headers, const char *whose, struct error *said)
{
    return had_headers || error_set(said,
                                    "this ergtrace was built without %s's headers; run "
                                    "`make setup`, which fetches them, and build again",
                                    whose);
}

static const char *cupti_path;

static bool accept_cupti(void *library)
{
    struct link_map *map;
    if (!dlsym(library, "cuptiActivityEnable") || dlinfo(library, RTLD_DI_LINKMAP, &map) != 0)
        return false;
    cupti_path = map->l_name;
    return true;
}

static bool can_trace_cuda(struct error *said)
{
    if (!was_built_with(PROBE_HAS_CUDA, "CUPTI", said) || !is_free("CUDA_INJECTION64_PATH", said))
        return false;
    static int (*driver_version)(int *);
    int version = 0;
    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!driver ||
        symbols_load(driver, &(struct symbol){"cuDriverGetVersion", &driver_version}, 1) ||
        driver_version(&version) != 0)
        return error_set(said, "libcuda.so.1 was not found; it comes with NVIDIA's driver (in a "
                               "container, ask for the `compute` capability)");
    int major = version / 1000;
    if (major < 12)
        return error_set(said, "the driver is for CUDA %d; update it to one for 12 or later",
                         major);
    if (!cupti_path && !cupti_search(major, accept_cupti))
        return error_set(said,
                         "no CUPTI for this CUDA %d driver was found, unless the program brings "
                         "one; `pip install %s`, or name a libcupti.so in ERGTRACE_CUPTI",
                         major, major >= 13 ? "nvidia-cuda-cupti==13.*" : "nvidia-cuda-cupti-cu12");
    error_set(said, "with the driver for CUDA %d.%d and %s", major, version % 1000 / 10,
              cupti_path);
    return true;
}

static bool has_capability(int capability)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {{0}};
    return syscall(SYS_capget, &header, sets) == 0 &&
           sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

static bool may_profile(struct error *said)
{
    if (has_capability(CAP_SYS_ADMIN))
        return true;
    FILE *parameters = fopen(DRIVER_PARAMETERS, "re");
    bool open_to_all = false;
    for (char line[256]; parameters && fgets(line, sizeof line, parameters);)
        open_to_all |= text_starts_with(line, "RmProfilingAdminOnly: 0");
    if (parameters)
        fclose(parameters);
    return open_to_all ||
           error_set(said,
                     "%s; ask for the nvidia module's option "
                     "NVreg_RestrictProfilingToAdminUsers=0, or for CAP_SYS_ADMIN",
                     parameters ? "the driver keeps profiling for administrators"
                                : "cannot read " DRIVER_PARAMETERS
                                  ", and by default the driver keeps profiling for administrators");
}

static bool can_take_nvtx(struct error *said)
{
    return was_built_with(PROBE_HAS_NVTX, "NVTX", said) && is_free("NVTX_INJECTION64_PATH", said);
}

static bool can_take_kokkos(struct error *said)
{
    return is_free("KOKKOS_TOOLS_LIBS", said) && is_free("KOKKOS_PROFILE_LIBRARY", said);
}

static bool has_unwinder(struct error *said)
{
    return has_library(UNWINDER_FILE_NAME, false, said);
}

static bool can_trace(const char *name, struct error *said)
{
    const struct interface *interface = interfaces;
    while (!text_equal(interface->name, name))
        interface++;
    if (!interface->built)
        return error_set(said,
                         "this ergtrace was built without its headers; install %s, and build again",
                         interface->package);
    if (!has_library(interface->preload, true, said))
        return false;
    return library_is_installed(interface->library) ||
           error_set(said, "%s.so was not found, unless the program brings one",
                     interface->library);
}

static bool can_trace_opencl(struct error *said)
{
    return can_trace("opencl", said);
}

static bool can_trace_level_zero(struct error *said)
{
    return can_trace("level-zero", said) &&
           (library_is_installed("libze_tracing_layer") ||
            error_set(said, "libze_tracing_layer.so was not found; it comes with the loader"));
}

static bool can_trace_hip(struct error *said)
{
    return can_trace("hip", said);
}

static bool can_trace_openmp(struct error *said)
{
    const char *setting = getenv("OMP_TOOL");
    if (!PROBE_HAS_OPENMP)
        return error_set(said, "this ergtrace was built without omp-tools.h; install libomp-dev, "
                               "and build again");
    if (setting && strcasecmp(setting, "disabled") == 0)
        return error_set(said, "OMP_TOOL disables all tools; unset it");
    error_set(said, "on a runtime with OMPT, which GCC's is not");
    return true;
}

/* Each also needs the main probe. */
static const struct probe {
    const char *name, *purpose, *preload;
    check checks[2];
} probes[] = {
    {"cuda", "CUDA kernels, copies and memsets", NULL, {can_trace_cuda}},
    {"opencl", "OpenCL's kernels, transfers and calls", NULL, {can_trace_opencl}},
    {"level-zero", "Level Zero's kernels, transfers and calls", NULL, {can_trace_level_zero}},
    {"hip", "HIP's kernels, transfers and calls", NULL, {can_trace_hip}},
    {"openmp", "--openmp", NULL, {can_trace_openmp}},
    {"nvtx", "NVTX ranges", NULL, {can_take_nvtx}},
    {"kokkos", "Kokkos kernels and regions", NULL, {can_take_kokkos}},
    {"dither", "--dither", "libergtrace-dither.so", {can_trace_cuda}},
    {"callpaths", "--callpaths", NULL, {has_unwinder}},
    {"cpu-sampling", "--cpu-sampling", "libergtrace-sampling.so", {has_unwinder}},
    {"pc-sampling", "--pc-sampling", NULL, {can_trace_cuda, may_profile}},
};

static bool is_ready(const struct probe *probe, struct error *said)
{
    if (!has_library(PROBE_FILE_NAME, false, said) ||
        (probe->preload && !has_library(probe->preload, true, said)))
        return false;
    for (size_t i = 0; i < COUNT_OF(probe->checks) && probe->checks[i]; i++) {
        said->message[0] = '\0';
        if (!probe->checks[i](said))
            return false;
    }
    return true;
}

void doctor_print_probes(void)
{
    for (const struct probe *probe = probes; probe < probes + COUNT_OF(probes); probe++) {
        struct error said = {""};
        bool ready = is_ready(probe, &said);
        char *text =
            new_string("%s%s%s", probe->purpose, error_is_set(&said) ? ": " : "", said.message);
        doctor_print_verdict(probe->name, ready ? "ready" : "blocked", text);
        free(text);
    }
}
