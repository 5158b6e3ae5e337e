#include "symbol/stack_resolver.h"

#include <inttypes.h>

#include "base/text.h"
#include "symbol/host_code.h"
#include "symbol/kernel_names.h"

const char *stacks_text(struct stacks *stacks, const char *text)
{
    return intern_key(&stacks->texts, intern_string(&stacks->texts, text));
}

static const char *keep(struct stacks *stacks, char *text)
{
    const char *kept = stacks_text(stacks, text);
    free(text);
    return kept;
}

/* From "BUILD_ID\tPATH". */
static uint32_t module_of(struct stacks *stacks, char *line)
{
    uint32_t id = intern_string(&stacks->module_keys, line);
    if (id < stacks->modules.count)
        return id;
    const char *build_id = strsep(&line, "\t"), *path = line ? line : "",
               *slash = strrchr(path, '/');
    struct error error = {""};
    /* The kernel's own library has no file. */
    VEC_PUSH(&stacks->modules,
             (struct stack_module){stacks_text(stacks, slash ? slash + 1 : path),
                                   slash ? host_code_open(path, build_id, &error) : NULL});
    if (error_is_set(&error))
        VEC_LAST(&stacks->modules)->problem = stacks_text(stacks, error.message);
    return id;
}

static stack_vec look_up(struct stacks *stacks, const struct stack_module *module, uint64_t address)
{
    frame_vec found = {0};
    if (module->code)
        host_code_look_up(module->code, address, &found);
    else
        VEC_PUSH(&found, (struct source_frame){"", "", 0});
    stack_vec frames = {0};
    VEC_EACH (frame, &found) {
        /* Without the compiler's ".cold" or ".isra.0", or the linker's "@VERSION". */
        const char *start = frame->function + (*frame->function == '.'); /* ".omp_outlined." */
        char *symbol = new_string("%.*s", (int)strcspn(start, ".@"), start);
        char *name =
            *symbol ? name_demangle(symbol) : new_string("%s+0x%" PRIx64, module->name, address);
        VEC_PUSH(&frames, (struct stack_frame){keep(stacks, name),
                                               frame == VEC_LAST(&found) ? "function" : "inlined",
                                               module->name, stacks_text(stacks, frame->file),
                                               frame->line, module->problem});
        free(symbol);
    }
    VEC_FREE(&found);
    return frames;
}

static void add_native(struct stacks *stacks, uint32_t module, uint64_t address, stack_vec *frames)
{
    uint32_t id =
        intern_bytes(&stacks->address_keys, (uint64_t[]){module, address}, 2 * sizeof address);
    if (id == stacks->addresses.count)
        VEC_PUSH(&stacks->addresses, look_up(stacks, &stacks->modules.items[module], address));
    VEC_EACH (frame, &stacks->addresses.items[id])
        VEC_PUSH(frames, *frame);
}

/* Our own, and those of importing, which Python's tracebacks leave out too. */
static bool is_python_machinery(const char *file)
{
    return text_starts_with(file, "<frozen importlib._bootstrap") ||
           text_ends_with(file, "/ergtrace/__init__.py") ||
           text_ends_with(file, "/ergtrace/_torch.py") ||
           text_ends_with(file, "/startup/sitecustomize.py");
}

/* Every file's own code is called <module>, and every package's file __init__.py. */
static const char *module_name(struct stacks *stacks, const char *file)
{
    const char *end = file + strlen(file);
    end -= text_ends_with(file, "/__init__.py") ? strlen("/__init__.py") : 0;
    const char *slash = memrchr(file, '/', (size_t)(end - file)), *start = slash ? slash + 1 : file;
    return keep(stacks, new_string("%.*s", (int)(end - start), start));
}

/* From "LINE\tFUNCTION\tFILE". */
static void add_python(struct stacks *stacks, char *text, stack_vec *frames)
{
    uint32_t line = (uint32_t)strtoul(strsep(&text, "\t"), NULL, 10);
    const char *function = text ? strsep(&text, "\t") : "", *file = text ? text : "";
    if (is_python_machinery(file))
        return;
    function = text_equal(function, "<module>") ? module_name(stacks, file)
                                                : stacks_text(stacks, function);
    VEC_PUSH(frames, (struct stack_frame){function, "python", "", stacks_text(stacks, file), line});
}

static bool starts_with_any(const char *text, const char *const *prefixes)
{
    while (*prefixes && !text_starts_with(text, *prefixes))
        prefixes++;
    return *prefixes;
}

/* The runtime is often linked into the program, where only these names tell it. */
static bool is_launch_machinery(const struct stack_frame *frame)
{
    static const char *const modules[] = {"libergtrace",   "libcupti.so", "libcuda.so",
                                          "libcudart",     "libOpenCL",   "libze_loader",
                                          "libze_tracing", NULL};
    static const char *const functions[] = {"cudaLaunch",
                                            "cudaError cudaLaunch",
                                            "__cudaLaunch",
                                            "cudaMemcpy",
                                            "cudaMemset",
                                            "cudaGraphLaunch",
                                            "__device_stub_",
                                            "__wrapper__device_stub_",
                                            "void __wrapper__device_stub_",
                                            NULL};
    return starts_with_any(frame->module, modules) || starts_with_any(frame->function, functions);
}

static void trim(stack_vec *frames, bool is_launch)
{
    static const char *const start_up[] = {"libc.so",     "libc-",    "libpthread", "libstdc++",
                                           "libergtrace", "ld-linux", NULL};
    size_t inner = 0, outer = frames->count;
    if (outer >= 2 && starts_with_any(frames->items[outer - 2].module, start_up))
        outer--; /* _start */
    while (outer > 1 && starts_with_any(frames->items[outer - 1].module, start_up))
        outer--;
    for (size_t i = 0; is_launch && i < outer; i++)
        inner = is_launch_machinery(&frames->items[i]) ? i + 1 : inner;
    frames->count = outer;
    VEC_DROP_FRONT(frames, inner);
}

void stacks_resolve(struct stacks *stacks, const char *callpath, bool is_launch, stack_vec *frames)
{
    VEC(uint32_t) modules = {0};
    VEC_PUSH(&modules, module_of(stacks, (char[]){"\t[unknown]"}));
    char *copy = copy_string(callpath), *rest = copy;
    frames->count = 0;
    /* A last line without its end was cut short. */
    for (char *line; (line = strsep(&rest, "\n")) && rest;) {
        char *after;
        unsigned long module = strtoul(line, &after, 10);
        if (*line == '=')
            VEC_PUSH(&modules, module_of(stacks, line + 1));
        else if (*line == '@')
            add_python(stacks, line + 1, frames);
        else if (*after == '+' && module < modules.count)
            add_native(stacks, modules.items[module], strtoull(after + 1, NULL, 16), frames);
    }
    trim(frames, is_launch);
    VEC_EACH (frame, frames)
        if (frame->problem)
            intern_string(&stacks->problems, frame->problem);
    free(copy);
    VEC_FREE(&modules);
}

void stacks_free(struct stacks *stacks)
{
    VEC_EACH (module, &stacks->modules)
        host_code_close(module->code);
    VEC_EACH (frames, &stacks->addresses)
        VEC_FREE(frames);
    VEC_FREE(&stacks->modules);
    VEC_FREE(&stacks->addresses);
    intern_free(&stacks->problems);
    intern_free(&stacks->texts);
    intern_free(&stacks->module_keys);
    intern_free(&stacks->address_keys);
}
