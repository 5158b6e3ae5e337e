/* A preloaded library that stands in front of a vendor's. It does nothing until one of its
 * functions is called, and only then loads the probe. */
#pragma once

#include <stddef.h>

#include "probe/support/environment.h"

/* Each library of this kind defines one. */
extern const struct shim {
    const char *library; /* how the name of the vendor's file begins */
    /* The probe's function that is given the vendor's functions, and replaces some. */
    const char *attach;
    const char *const *symbols;
    void **functions;
    size_t count;
} shim;

/* What to call in place of a symbol, or NULL if the vendor's library is absent or lacks it. */
void *shim_function(size_t index);
