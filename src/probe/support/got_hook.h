/* Redirects the calls that loaded code makes to other libraries, by patching its global offset
 * table. A probe that a driver injects is loaded too late for LD_PRELOAD's interposition. */
#pragma once

#include <stddef.h>

struct got_hook {
    const char *symbol;
    void (*replacement)(void);
};

/* `library` is a handle from dlopen(). NULL means every loaded object except the probe. */
void got_hook_install(void *library, const struct got_hook *hooks, size_t count);
