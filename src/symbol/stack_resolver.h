/* Symbolises recorded call paths, from symbols that were kept or from the files on disk. */
#pragma once

#include "base/intern.h"

enum frame_kind {
    FRAME_FUNCTION,
    FRAME_INLINED,
    FRAME_PYTHON,
    FRAME_BACKWARD, /* joins the frames of a backward pass to those of its forward operator */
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
    bool only_python;    /* leaves out native frames, and those that only call PyTorch's modules */
    struct intern texts; /* owns the frames' text, so it can be compared by address */
    struct intern module_keys, address_keys;
    VEC(struct stack_module {
        const char *name;
        bool was_opened;        /* that waits for an address that was not kept */
        struct host_code *code; /* or NULL */
        const char *problem;
    }) modules;
    VEC(stack_vec) addresses;
    struct intern kept_keys;
    VEC(const char *) kept;
    struct intern problems; /* of the frames returned so far */
};

/* Replaces `frames` with those of the call path, innermost first. It leaves out the C library's
 * start-up frames and, for a launch, those of CUDA and ergtrace. */
void stack_resolver_frames(struct stack_resolver *resolver, const char *callpath, bool is_launch,
                           stack_vec *frames);
const char *stack_resolver_intern(struct stack_resolver *resolver, const char *text);
void stack_resolver_free(struct stack_resolver *resolver);

/* A new call path, in which a backward pass continues the path of its forward operator. */
char *stack_tie_paths(const char *backward, const char *forward);
bool stack_path_is_tied(const char *callpath);

/* The rest is for keeping symbols. A module is given as "BUILD_ID\tPATH", and the frames at an
 * address as lines of "LINE\tFUNCTION\tFILE", innermost first. */

void stack_each_address(const char *callpath,
                        void (*on_address)(void *context, const char *module, uint64_t address),
                        void *context);
/* A new string with the frames that the module's file has. If there is none, it returns NULL, and
 * sets `problem` unless the module never had a file. */
char *stack_resolver_describe(struct stack_resolver *resolver, const char *module, uint64_t address,
                              const char **problem);
/* These frames then take the place of the file's, unless longer ones were added. */
void stack_resolver_add_kept(struct stack_resolver *resolver, const char *module, uint64_t address,
                             const char *frames);
/* NULL if none were added. */
const char *stack_resolver_kept(struct stack_resolver *resolver, const char *module,
                                uint64_t address);
