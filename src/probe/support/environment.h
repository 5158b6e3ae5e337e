/* How a probe library reads its settings and exports its entry points. */
#pragma once

#include <stdint.h>
#include <stdlib.h>

#define EXPORTED __attribute__((visibility("default")))

static inline int64_t environment_integer(const char *name, int64_t otherwise)
{
    const char *text = getenv(name);
    return text && *text ? strtoll(text, NULL, 10) : otherwise;
}
