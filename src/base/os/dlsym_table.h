/* Fills a struct of function pointers from a library that was opened at run time. */
#pragma once

#include <dlfcn.h>
#include <stddef.h>
#include <string.h>

struct symbol {
    const char *name;
    void *pointer_address;
};

/* Sets each pointer that is still NULL, so a later row can be the fallback for an earlier one.
 * Returns the name of the first symbol that the library lacks, or NULL. */
static inline const char *symbols_load(void *library, const struct symbol *symbols, size_t count)
{
    const char *missing = NULL;
    for (size_t i = 0; i < count; i++) {
        void *address;
        memcpy(&address, symbols[i].pointer_address, sizeof address);
        if (!address)
            address = dlsym(library, symbols[i].name);
        memcpy(symbols[i].pointer_address, &address, sizeof address);
        if (!address && !missing)
            missing = symbols[i].name;
    }
    return missing;
}
