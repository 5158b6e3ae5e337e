/* Redirects calls that already loaded code makes to other libraries. A probe that the vendor's
 * driver injects comes too late for LD_PRELOAD's way of doing that. */
#pragma once

#include <stddef.h>

struct got_hook {
    const char *symbol;
    void (*replacement)(void);
};

/* In one library, as dlopen() gave it; or, for NULL, in all that is loaded now but the probe. */
void got_hook_install(void *library, const struct got_hook *hooks, size_t count);
