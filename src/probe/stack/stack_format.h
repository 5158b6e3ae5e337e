/* Formats a stack as modules and offsets, which stay valid after the process ends. Safe in a signal
 * handler. */
#pragma once

#include <stdint.h>

#include "probe/stack/python_frames.h"
#include "trace/ipc/messages.h"

#define MAX_NATIVE_FRAMES 512
#define MAX_PYTHON_FRAMES 192

/* Both kinds of frame, the innermost first. */
struct stack {
    void *native[MAX_NATIVE_FRAMES]; /* return addresses */
    struct python_frame python[MAX_PYTHON_FRAMES];
    size_t native_count, python_count;
    bool interrupted; /* the thread was interrupted, perhaps while it changed Python's frames */
};

struct stack_text {
    char text[MAX_NAME_BYTES];
    size_t length;

    struct placed_frame {
        uint32_t module; /* 0 for none, or its number from 1 */
        uintptr_t offset;
    } frames[MAX_NATIVE_FRAMES];
    uint32_t module_count, interpreter_module;
    const struct stack *stack;
};

void stack_format_open(void);
void stack_format(struct stack_text *formatted, const struct stack *stack);
