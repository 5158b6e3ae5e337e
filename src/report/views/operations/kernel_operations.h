/* Which operations of a JAX program each kernel ran. */
#pragma once

#include "report/view.h"

struct kernel_operations {
    const char *longest; /* the path of the one that it spent most time on; the profile's */
    double seconds;      /* on that one */
    size_t count;
};

/* A new array, by kernel. */
struct kernel_operations *kernel_operations_find(struct profile *profile,
                                                 const struct analysis *analysis);
