/* Symbolises recorded call paths, from the program's files on disk. */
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
    const char *file;   /* the source file */
    uint32_t line;
    const char *problem; /* why its module's file could not be used, or NULL */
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
    struct intern problems; /* of the frames returned so far */
};

/* Replaces `frames` with those of the call path, innermost first. It leaves out the C library's
 * start-up frames and, for a launch, those of CUDA and ergtrace. */
void stack_resolver_frames(struct stack_resolver *resolver, const char *callpath, bool is_launch,
                           stack_vec *frames);
const char *stack_resolver_intern(struct stack_resolver *resolver, const char *text);
void stack_resolver_free(struct stack_resolver *resolver);
