/* Turns on the debug log when a library is loaded. Each of the probe's libraries has a copy. */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>

#include "base/os/debug_log.h"
#include "trace/ipc/launcher_env.h"

__attribute__((constructor(101))) static void open_log(void)
{
    if (!getenv(ENV_LOG))
        return;
    int saved_errno = errno;
    Dl_info self;
    debug_log_open(launcher_own_rank(), true);
    if (debug_log_is_on && dladdr((void *)open_log, &self))
        DEBUG_LOG("probe", "%s was loaded into %s", self.dli_fname, program_invocation_name);
    errno = saved_errno;
}
