#include "probe/exit_hook.h"

#include <unistd.h>

#include "base/memory.h"
#include "probe/backend.h"
#include "probe/support/got_hook.h"

/* Python's forked workers end this way, with their last launches still in the vendor's buffers. */
static void on_quick_exit(int status)
{
    backends_finish();
    _exit(status);
}

void exit_hook_install(void)
{
    const struct got_hook hooks[] = {{"_exit", (void (*)(void))on_quick_exit},
                                     {"_Exit", (void (*)(void))on_quick_exit}};
    got_hook_install(NULL, hooks, COUNT_OF(hooks));
}
