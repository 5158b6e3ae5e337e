/* A stack as text that means the same after the process has ended. Safe in a signal handler. */
#pragma once

#include <stdint.h>

#include "probe/stack/python.h"
#include "trace/ipc/messages.h"

#define MOST_NATIVE_FRAMES 512
#define MOST_PYTHON_FRAMES 192

/* Both kinds of frame, the innermost first. */
struct stack {
    void *native[MOST_NATIVE_FRAMES]; /* return addresses */
    struct python_frame python[MOST_PYTHON_FRAMES];
    size_t native_count, python_count;
    bool unsteady; /* the thread was interrupted, perhaps while it changed Python's frames */
};

struct spelling {
    char text[LONGEST_NAME_BYTES];
    size_t length;

    struct placed_frame {
        uint32_t module; /* 0 for none, or its number from 1 */
        uintptr_t offset;
    } frames[MOST_NATIVE_FRAMES];
    uint32_t module_count, interpreter_module;
    const struct stack *stack;
};

void spelling_open(void);
void spell_stack(struct spelling *spelling, const struct stack *stack);
