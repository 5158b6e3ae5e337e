/* The shim for Level Zero, whose tracing layer sees every call except initialisation. The functions
 * are declared here, since older headers lack zeInitDrivers. */
#include <stdint.h>

#include "probe/preload/shim.h"

#define UNINITIALIZED 0x78000001

static const char *const symbols[] = {"zeInit", "zeInitDrivers"};
static void *functions[2];
const struct shim shim = {"libze_loader", "ergtrace_probe_attach_level_zero", symbols, functions,
                          2};

EXPORTED int zeInit(uint32_t flags);
EXPORTED int zeInitDrivers(uint32_t *count, void *drivers, void *wanted);

int zeInit(uint32_t flags)
{
    __typeof__(zeInit) *next = shim_function(0);
    return next ? next(flags) : UNINITIALIZED;
}

int zeInitDrivers(uint32_t *count, void *drivers, void *wanted)
{
    __typeof__(zeInitDrivers) *next = shim_function(1);
    return next ? next(count, drivers, wanted) : UNINITIALIZED;
}
