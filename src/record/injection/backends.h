/* The vendors' interfaces that are traced through a preloaded library. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "wrappers/built.h"

struct interface {
    const char *name; /* as in --preload */
    const char *title;
    const char *library; /* how the name of the vendor's file begins */
    const char *preload; /* ours */
    const char *package; /* Debian's, with the headers */
    const char *enabler; /* a variable to set, or NULL */
    bool built;
};

extern const struct interface interfaces[];
extern const size_t interface_count;
