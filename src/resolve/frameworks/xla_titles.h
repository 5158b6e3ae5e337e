/* Parses the titles of XLA's NVTX ranges, such as "Thunk:#name=jit(f)/sin,hlo_op=fusion.1#".
 * XLA builds them in xla/backends/gpu/runtime/annotation.cc. */
#pragma once

#include "base/vec.h"

enum xla_range_kind {
    XLA_NONE,     /* not one of XLA's */
    XLA_COMPILER, /* a compilation, or one of its stages, passes or trial runs */
    XLA_MODULE,   /* an execution of a compiled function */
    XLA_THUNK,    /* an operation of that function is launched, or is added to a graph */
};

enum xla_range_kind xla_title_kind(const char *title);
/* A new string for a module, such as "jit(train_step)". */
char *xla_function_name(const char *module);
/* A new string, such as "fusion.1". It is empty if the title was truncated. */
char *xla_instruction_name(const char *thunk);
/* The scopes of an operation inside its function, outermost first, down to the primitive unless
 * several were fused. `module` may be NULL. */
string_vec xla_scopes(const char *module, const char *thunk);
