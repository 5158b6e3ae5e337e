#include "bench/hammer/cublas.h"

#include <glob.h>

#include "base/memory.h"
#include "base/os/dlsym_table.h"

#define NEWEST_MAJOR 13
#define OLDEST_MAJOR 11
/* Library folders of a CUDA toolkit, and of NVIDIA's wheels in a Python environment. */
#define FOLDERS "{lib64,lib,targets/*/lib,{,.local/}lib*/python3*/*-packages/nvidia/*/lib}"

/* From cublas_api.h and library_types.h. */
enum {
    OPERATION_PLAIN = 0,
    OPERATION_TRANSPOSED = 1,
    TYPE_BF16 = 14,
    COMPUTE_FP32 = 68,
    ALGORITHM_DEFAULT = -1,
};

static struct {
    int (*create)(void **);
    int (*multiply)(void *, int, int, int, int, int, const void *, uint64_t, int, int, uint64_t,
                    int, int, const void *, uint64_t, int, int, int, int);
} cublas;

static void *try_path(const char *path)
{
    const struct symbol symbols[] = {{"cublasCreate_v2", &cublas.create},
                                     {"cublasGemmEx", &cublas.multiply}};
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL), *handle = NULL;
    memset(&cublas, 0, sizeof cublas);
    bool works = library && !symbols_load(library, symbols, COUNT_OF(symbols)) &&
                 cublas.create(&handle) == 0;
    return works ? handle : NULL;
}

static void *try_below(const char *root, const char *soname)
{
    char *pattern = new_string("%s/" FOLDERS "/%s", root, soname);
    void *handle = NULL;
    glob_t found;
    if (glob(pattern, GLOB_BRACE, NULL, &found) == 0) {
        for (size_t i = 0; !handle && i < found.gl_pathc; i++)
            handle = try_path(found.gl_pathv[i]);
        globfree(&found);
    }
    free(pattern);
    return handle;
}

/* Searches beside each folder of PATH, which may belong to a toolkit or a Python environment that
 * was not activated. */
static void *try_beside_programs(const char *soname)
{
    char *folders = copy_string(getenv("PATH") ? getenv("PATH") : ""), *rest = folders;
    void *handle = NULL;
    for (char *folder; !handle && (folder = strsep(&rest, ":"));) {
        char *root = new_string("%s/..", folder);
        handle = *folder == '/' ? try_below(root, soname) : NULL;
        free(root);
    }
    free(folders);
    return handle;
}

void *cublas_open(void)
{
    const char *chosen = getenv("ERGTRACE_CUBLAS");
    if (chosen && *chosen)
        return try_path(chosen);
    const char *roots[] = {getenv("CUDA_HOME"), getenv("CUDA_PATH"), "/usr/local/cuda*",
                           "/opt/cuda", getenv("HOME")};
    void *handle = NULL;
    for (int major = NEWEST_MAJOR; !handle && major >= OLDEST_MAJOR; major--) {
        char *soname = new_string("libcublas.so.%d", major);
        handle = try_path(soname);
        for (size_t i = 0; !handle && i < COUNT_OF(roots); i++)
            handle = roots[i] && *roots[i] ? try_below(roots[i], soname) : NULL;
        handle = handle ? handle : try_beside_programs(soname);
        free(soname);
    }
    return handle;
}

bool cublas_multiply(void *handle, uint64_t matrices, int side, struct error *error)
{
    const float one = 1, zero = 0;
    uint64_t bytes = sizeof(uint16_t) * (uint64_t)side * (uint64_t)side;
    int status =
        cublas.multiply(handle, OPERATION_TRANSPOSED, OPERATION_PLAIN, side, side, side, &one,
                        matrices, TYPE_BF16, side, matrices + bytes, TYPE_BF16, side, &zero,
                        matrices + 2 * bytes, TYPE_BF16, side, COMPUTE_FP32, ALGORITHM_DEFAULT);
    return status == 0 ||
           error_set(error,
                     "cuBLAS failed with status %d; name another with ERGTRACE_CUBLAS, or leave "
                     "the tensor hammer out with --only",
                     status);
}
