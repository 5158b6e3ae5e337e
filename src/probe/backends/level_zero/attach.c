/* The loader's tracing layer calls back around each function, but only once a tracer is created,
 * after zeInit. So libergtrace-level-zero.so is preloaded, for that function alone. */
#include <dlfcn.h>
#include <stdio.h>

#include "base/os/debug_log.h"
#include "base/os/dlsym_table.h"
#include "probe/backend.h"
#include "probe/backends/level_zero/level_zero.h"
#include "probe/connection.h"
#include "probe/device/handle_map.h"
#include "probe/support/environment.h"

typedef ze_result_t registrar(zel_tracer_handle_t tracer, zel_tracer_reg_t when, void *callback);

static const struct api_hook *hooks[LEVEL_ZERO_FUNCTION_COUNT];

/* In the order of preload/init.c. */
static struct init_functions {
    ze_result_t (*init)(ze_init_flags_t flags);
    ze_result_t (*init_drivers)(uint32_t *count, ze_driver_handle_t *drivers, void *wanted);
} loader;

static const char *kernel_name(const struct call_frame *frame)
{
    if (frame->function->kernel == API_NO_PARAMETER)
        return NULL;
    ze_kernel_handle_t kernel = ARGUMENT(frame, frame->function->kernel, ze_kernel_handle_t);
    size_t size = 0;
    char *name = kernel && ze.zeKernelGetName(kernel, &size, NULL) == ZE_RESULT_SUCCESS
                     ? calloc(1, size + 1)
                     : NULL;
    bool known = name && ze.zeKernelGetName(kernel, &size, name) == ZE_RESULT_SUCCESS;
    const char *kept = known ? handles_keep_name(name) : NULL;
    free(name);
    return kept;
}

static const struct api api = {&level_zero_description, hooks, kernel_name};

void level_zero_enter(size_t function, void *arguments, void **instance)
{
    struct traced_call *call = *instance = malloc(sizeof *call);
    if (call)
        call_enter(&call->frame, &api, function, arguments);
}

static void leave(void *arguments, ze_result_t result, void *tracer, void **instance)
{
    (void)arguments, (void)tracer;
    struct traced_call *call = *instance;
    if (call)
        call_leave(&call->frame, result, NULL);
    free(call);
}

static void before_build(struct call_frame *frame)
{
    struct traced_call *call = (struct traced_call *)frame;
    call->log = NULL;
    if (!*((const ze_module_create_params_t *)frame->arguments)->pphBuildLog)
        call_swap(frame, 4, &call->log);
}

static void put_log(struct line *line, ze_module_build_log_handle_t log)
{
    size_t size = 0;
    char *text = ze.zeModuleBuildLogGetString(log, &size, NULL) == ZE_RESULT_SUCCESS
                     ? calloc(1, size + 1)
                     : NULL;
    if (text && ze.zeModuleBuildLogGetString(log, &size, text) == ZE_RESULT_SUCCESS) {
        line_put(line, ", log=");
        line_put_quoted(line, text, size);
    }
    free(text);
}

static void explain_build(const struct call_frame *frame, struct line *line)
{
    ze_module_build_log_handle_t ours = ((const struct traced_call *)frame)->log;
    ze_module_build_log_handle_t *programs =
        *((const ze_module_create_params_t *)frame->arguments)->pphBuildLog;
    bool was_built =
        frame->result == ZE_RESULT_SUCCESS || frame->result == ZE_RESULT_ERROR_MODULE_BUILD_FAILURE;
    if (ours) {
        put_log(line, ours);
        ze.zeModuleBuildLogDestroy(ours);
    } else if (programs && was_built && *programs) {
        put_log(line, *programs);
    }
}

static void register_callbacks(void *library, zel_tracer_handle_t tracer)
{
    for (size_t i = 0; i < LEVEL_ZERO_FUNCTION_COUNT; i++) {
        char name[160];
        snprintf(name, sizeof name, "zelTracer%sRegisterCallback",
                 level_zero_symbols[i] + strlen("ze"));
        registrar *add = api_needs(&api, i) ? dlsym(library, name) : NULL;
        if (add && add(tracer, ZEL_REGISTER_PROLOGUE, level_zero_prologues[i]) == ZE_RESULT_SUCCESS)
            add(tracer, ZEL_REGISTER_EPILOGUE, leave);
    }
}

static void start_tracer(void)
{
    Dl_info place;
    void *library =
        dladdr(loader.init, &place) ? dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    __typeof__(zelTracerCreate) *create = NULL;
    __typeof__(zelTracerSetEnabled) *enable = NULL;
    const struct symbol symbols[] = {{"zelTracerCreate", &create},
                                     {"zelTracerSetEnabled", &enable}};
    zel_tracer_handle_t tracer;
    if (!library || symbols_load(library, symbols, COUNT_OF(symbols)) ||
        create(&(zel_tracer_desc_t){ZEL_STRUCTURE_TYPE_TRACER_DESC, .pUserData = &loader},
               &tracer) != ZE_RESULT_SUCCESS) {
        connection_send_note(
            "Level Zero was not traced, because its loader has no tracing layer; install "
            "libze_tracing_layer.so, and leave ZE_ENABLE_TRACING_LAYER set");
        return;
    }
    for (size_t i = 0; i < LEVEL_ZERO_FUNCTION_COUNT; i++)
        ze.all[i] = dlsym(library, level_zero_symbols[i]);
    static const struct named_hook build = {"zeModuleCreate", {before_build, NULL, explain_build}};
    api_set_hooks(&api, NULL, &build, api_level == API_FULL);
    level_zero_hook_lists(&api);
    register_callbacks(library, tracer);
    enable(tracer, true);
    DEBUG_LOG("level-zero", "attached");
    dlerror(); /* clears any error from our look-ups */
}

static ze_result_t start_after(ze_result_t result)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int saved_errno = errno;
    if (result == ZE_RESULT_SUCCESS)
        pthread_once(&once, start_tracer);
    else
        DEBUG_LOG("level-zero", "the loader did not start: error %u", (unsigned)result);
    errno = saved_errno;
    return result;
}

static ze_result_t init(ze_init_flags_t flags)
{
    return start_after(loader.init(flags));
}

static ze_result_t init_drivers(uint32_t *count, ze_driver_handle_t *drivers, void *wanted)
{
    return start_after(loader.init_drivers(count, drivers, wanted));
}

EXPORTED void ergtrace_probe_attach_level_zero(struct init_functions *functions);

void ergtrace_probe_attach_level_zero(struct init_functions *functions)
{
    loader = *functions;
    *functions = (struct init_functions){init, loader.init_drivers ? init_drivers : NULL};
}

PROBE_BACKEND("level-zero", .finish = commands_finish);
