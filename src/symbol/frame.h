/* The result of looking up an address in host or device code. */
#pragma once

#include <stdint.h>

#include "base/vec.h"

/* A function and a source line. The strings live as long as the code that they were found in. */
struct source_frame {
    const char *function; /* mangled; empty if unknown, like the file */
    const char *file;
    uint32_t line; /* 0 if unknown */
};

/* The innermost first: each was inlined into the next. */
typedef VEC(struct source_frame) frame_vec;
