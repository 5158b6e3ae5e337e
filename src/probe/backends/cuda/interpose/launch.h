/* Brings the driver's launch functions into one form. */
#pragma once

#include <cuda.h>
#include <stdbool.h>

struct launch_call {
    CUgraphExec graph;     /* or NULL for a kernel */
    CUfunction function;   /* may be a CUkernel */
    CUlaunchConfig config; /* of a graph, only the stream is set */
    void **params, **extra;
    bool cooperative;
    CUstream stream; /* like config.hStream, but a per-thread default stream is explicit */
    CUresult (*forward)(const struct launch_call *call); /* makes the program's call */
};

/* Such a launch may begin before the one ahead of it ends, so no kernel may come between them. */
static inline bool launch_is_dependent(const struct launch_call *call)
{
    const CUlaunchConfig *config = &call->config;
    for (unsigned i = 0; config->attrs && i < config->numAttrs; i++)
        if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION &&
            config->attrs[i].value.programmaticStreamSerializationAllowed)
            return true;
    return false;
}

/* Defined by the library that links these wrappers. It returns the result for the program. */
CUresult launch_intercept(const struct launch_call *call);
