/* What a row of a report, or a node of a tree, stands for. */
#pragma once

#include <stdbool.h>

/* clang-format off */
#define ROW_KINDS(X)                                                                               \
    /* Launches */                                                                                 \
    X(KERNEL, "kernel") X(HOST_KERNEL, "host_kernel") X(COMMUNICATION, "communication")            \
    X(COPY, "copy") X(MEMSET, "memset")                                                            \
    /* Regions */                                                                                  \
    X(REGION, "region") X(PARALLEL_FOR, "parallel_for") X(PARALLEL_REDUCE, "parallel_reduce")      \
    X(PARALLEL_SCAN, "parallel_scan") X(DEEP_COPY, "deep_copy") X(FENCE, "fence")                  \
    /* The scopes and operations of a function that XLA compiled */ \
    X(OPERATION, "operation") \
    /* Frames of call paths */                                                                     \
    X(FUNCTION, "function") X(INLINED, "inlined") X(PYTHON, "python")                              \
    /* PyTorch's modules, and the frame that joins a backward pass to its forward operator */      \
    X(MODULE, "module") X(BACKWARD, "backward")                                                    \
    /* The launches that have no region, module or call path */                                    \
    X(OUTSIDE, "outside")                                                                          \
    /* Energy outside the program's work, in rows whose names are in brackets */                   \
    X(DITHER, "dither") X(REPLAY, "replay") X(IDLE, "idle") X(UNTRACED, "untraced")                \
    X(HOST, "host") X(NODE, "node")
/* clang-format on */

#define ROW_KIND_CONSTANT(name, label) KIND_##name,

enum row_kind {
    ROW_KINDS(ROW_KIND_CONSTANT)
};

static inline bool kind_is_work(enum row_kind kind)
{
    return kind < KIND_DITHER;
}

static inline bool kind_is_region(enum row_kind kind)
{
    return kind >= KIND_REGION && kind <= KIND_FENCE;
}
