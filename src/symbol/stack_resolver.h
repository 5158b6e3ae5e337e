/* Turns recorded call paths into named frames, from the program's files as they are now. */
#pragma once

#include "base/intern.h"

enum frame_kind {
    FRAME_FUNCTION,
    FRAME_INLINED,
    FRAME_PYTHON,
};

struct stack_frame {
    const char *function; /* demangled; or "library+0xOFFSET" */
    enum frame_kind kind;
    const char *module; /* its file's name, without the folder */
    const char *file;   /* with the line, the place within the function */
    uint32_t line;
    const char *problem; /* with its module's file, or NULL */
};

typedef VEC(struct stack_frame) stack_vec;

struct stack_resolver {
    struct intern texts; /* owns the frames' text, so it can be compared by address */
    struct intern module_keys, address_keys;
    VEC(struct stack_module {
        const char *name;
        struct host_code *code; /* or NULL */
        const char *problem;
    }) modules;
    VEC(stack_vec) addresses;
    struct intern problems; /* of the frames that were given out */
};

/* Replaces `frames` by the path's, the innermost first. Those of the C library's start-up are left
 * out, and for a launch those of CUDA and of ergtrace. */
void stack_resolver_frames(struct stack_resolver *resolver, const char *callpath, bool is_launch,
                           stack_vec *frames);
const char *stack_resolver_intern(struct stack_resolver *resolver, const char *text);
void stack_resolver_free(struct stack_resolver *resolver);
