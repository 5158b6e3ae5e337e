#include "record/injection/setup.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/os/install.h"
#include "base/text.h"
#include "record/injection/backends.h"
#include "record/injection/elf_deps.h"
#include "record/injection/kokkos_version.h"
#include "trace/ipc/messages.h"

#define PYTHON_FOLDER "lib/ergtrace/python"
#define ENV_KOKKOS "KOKKOS_TOOLS_LIBS"
#define ENV_OLD_KOKKOS "KOKKOS_PROFILE_LIBRARY"

static void set(struct probes *probes, const char *name, const char *value)
{
    VEC_PUSH(&probes->settings, (struct setting){name, value ? copy_string(value) : NULL});
}

static void extend_list(struct probes *probes, const char *name, const char *item, bool in_front)
{
    const char *others = getenv(name);
    VEC_EACH (setting, &probes->settings)
        others = text_equal(setting->name, name) ? setting->value : others;
    char *all = others && *others
                    ? new_string("%s:%s", in_front ? item : others, in_front ? others : item)
                    : copy_string(item);
    set(probes, name, all);
    free(all);
}

/* Each of these variables holds one tool, and the user's own comes first. */
static bool is_free(struct probes *probes, const char *name, const char *what)
{
    const char *tool = getenv(name);
    if (!tool || !*tool || text_ends_with(tool, PROBE_FILE_NAME))
        return true;
    VEC_PUSH(&probes->obstacles, new_string("%s were not traced, because %s already names another "
                                            "tool (%s); unset it",
                                            what, name, tool));
    return false;
}

static bool preload(struct probes *probes, const char *flag, const char *file_name)
{
    char *relative = new_string("lib/ergtrace/%s", file_name), *path = install_find(relative);
    bool usable = path && !strpbrk(path, " :");
    if (usable) {
        extend_list(probes, "LD_PRELOAD", path, false);
        /* Or a program built with AddressSanitizer refuses to start behind a preload. */
        extend_list(probes, "ASAN_OPTIONS", "verify_asan_link_order=0", false);
    } else {
        VEC_PUSH(&probes->obstacles,
                 new_string("%s did nothing: %s is missing, or its path has a space or a colon, "
                            "which LD_PRELOAD cannot hold; install ergtrace elsewhere",
                            flag, file_name));
    }
    free(relative);
    free(path);
    return usable;
}

static void arrange_cuda(struct probes *probes, const char *probe)
{
    const struct record_options *options = probes->options;
    if (!PROBE_HAS_CUDA)
        VEC_PUSH(
            &probes->obstacles,
            copy_string("kernels were not traced, because this ergtrace was built without "
                        "CUPTI's headers; run `make setup`, which fetches them, and build again"));
    if (!PROBE_HAS_CUDA || !is_free(probes, "CUDA_INJECTION64_PATH", "kernels"))
        return;
    set(probes, "CUDA_INJECTION64_PATH", probe);
    set(probes, ENV_PC_SAMPLING, options->pc_sampling ? "1" : NULL);
    if (options->dither_percent > 0 && preload(probes, "--dither", "libergtrace-dither.so"))
        VEC_PUSH(&probes->settings,
                 (struct setting){ENV_DITHER_PPM,
                                  new_string("%lld", llround(options->dither_percent * 1e4))});
}

/* A preloaded library shows the vendor's symbols to every process, so it takes a reason. */
static bool wants_preload(const struct record_options *options, const struct interface *interface,
                          const string_vec *linked)
{
    return list_holds(options->preload, interface->name) ||
           elf_deps_include(linked, interface->library) ||
           (options->api && library_is_installed(interface->library));
}

static void arrange_interface(struct probes *probes, const struct interface *interface,
                              const string_vec *linked)
{
    const struct record_options *options = probes->options;
    if (!wants_preload(options, interface, linked))
        return;
    char *what = new_string("tracing %s", interface->title);
    if (interface->built && preload(probes, what, interface->preload) && interface->enabler)
        set(probes, interface->enabler, "1");
    if (!interface->built && (list_holds(options->preload, interface->name) ||
                              elf_deps_include(linked, interface->library)))
        VEC_PUSH(&probes->obstacles,
                 new_string("%s was not traced, because this ergtrace was built without its "
                            "headers; install %s, and build again",
                            interface->title, interface->package));
    free(what);
}

static void arrange_openmp(struct probes *probes, const char *probe, const string_vec *linked)
{
    const char *preloaded = getenv("LD_PRELOAD");
    bool has_gnu = elf_deps_include(linked, "libgomp") && !(preloaded && strstr(preloaded, "omp"));
    if (PROBE_HAS_OPENMP) {
        set(probes, ENV_OPENMP, "1");
        extend_list(probes, "OMP_TOOL_LIBRARIES", probe, false);
    }
    if (probes->options->openmp && (!PROBE_HAS_OPENMP || has_gnu))
        VEC_PUSH(&probes->obstacles,
                 copy_string(PROBE_HAS_OPENMP
                                 ? "--openmp sees nothing in GCC's libgomp, which has no tool "
                                   "interface; run on LLVM's, with LD_PRELOAD=libomp.so.5"
                                 : "--openmp did nothing, because this ergtrace was built without "
                                   "omp-tools.h; install libomp-dev, and build again"));
}

static void arrange_interfaces(struct probes *probes, const char *probe)
{
    const struct record_options *options = probes->options;
    /* In front, since one loader cuts the variable at its first colon for all later processes. */
    if (PROBE_HAS_OPENCL && !list_holds(options->preload, "opencl"))
        extend_list(probes, "OPENCL_LAYERS", probe, true);
    string_vec linked = elf_deps_of_command(options->command);
    for (size_t i = 0; i < interface_count; i++)
        arrange_interface(probes, &interfaces[i], &linked);
    if (options->openmp || options->api)
        arrange_openmp(probes, probe, &linked);
    string_vec_free(&linked);
}

static void add_python_folder(struct probes *probes, const char *relative_path, bool in_front)
{
    char *folder = install_find(relative_path);
    if (folder)
        extend_list(probes, "PYTHONPATH", folder, in_front);
    free(folder);
}

static void arrange_regions(struct probes *probes, const char *probe)
{
    if (is_free(probes, "NVTX_INJECTION64_PATH", "NVTX ranges"))
        set(probes, "NVTX_INJECTION64_PATH", probe);
    if (is_free(probes, ENV_KOKKOS, "Kokkos kernels") &&
        is_free(probes, ENV_OLD_KOKKOS, "Kokkos kernels")) {
        bool is_new = !getenv(ENV_OLD_KOKKOS) &&
                      (getenv(ENV_KOKKOS) || command_has_new_kokkos(probes->options->command));
        set(probes, ENV_KOKKOS, probe);
        set(probes, ENV_OLD_KOKKOS, is_new ? NULL : probe);
    }
    if (probes->options->torch)
        add_python_folder(probes, PYTHON_FOLDER "/startup", true);
}

void probes_locate(struct probes *probes)
{
    const struct record_options *options = probes->options;
    /* A value that an outer `ergtrace record` set must not linger. */
    set(probes, ENV_DITHER_PPM, NULL);
    set(probes, ENV_CALLPATHS, options->callpaths || options->cpu_sampling ? "1" : NULL);
    set(probes, ENV_NO_REGIONS, options->no_regions ? "1" : NULL);
    set(probes, ENV_OPENMP, NULL);
    set(probes, ENV_API, options->api == API_FULL ? "2" : options->api ? "1" : NULL);
    char *probe = install_find("lib/ergtrace/" PROBE_FILE_NAME);
    set(probes, ENV_PROBE, probe);
    if (!probe) {
        VEC_PUSH(&probes->obstacles,
                 copy_string("only power was recorded, because lib/ergtrace/" PROBE_FILE_NAME
                             " is missing; keep bin/ and lib/ side by side"));
        return;
    }
    arrange_cuda(probes, probe);
    arrange_interfaces(probes, probe);
    add_python_folder(probes, PYTHON_FOLDER, false);
    if (!options->no_regions)
        arrange_regions(probes, probe);
    if (options->cpu_sampling)
        preload(probes, "--cpu-sampling", "libergtrace-sampling.so");
    free(probe);
}

static void export_time(const char *name, bool wanted, int64_t t_ns)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, t_ns);
    if (wanted)
        setenv(name, text, true);
    else
        unsetenv(name);
}

void probes_export(void *context, int64_t start_ns)
{
    const struct probes *probes = context;
    const struct record_options *options = probes->options;
    setenv(ENV_RECORDER, probes->socket_name, true);
    setenv(ENV_JOB, probes->job_tag, true);
    int64_t from_ns = start_ns + options->delay_ns;
    export_time(ENV_TRACE_FROM, options->delay_ns, from_ns);
    export_time(ENV_TRACE_UNTIL, options->duration_ns, from_ns + options->duration_ns);
    VEC_EACH (setting, &probes->settings) {
        if (setting->value)
            setenv(setting->name, setting->value, true);
        else
            unsetenv(setting->name);
    }
}

void probes_free(struct probes *probes)
{
    VEC_EACH (setting, &probes->settings)
        free(setting->value);
    VEC_FREE(&probes->settings);
    string_vec_free(&probes->obstacles);
}
