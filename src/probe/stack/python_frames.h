/* The calling thread's Python frames, read without the interpreter's lock. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* It has no padding, so that it can be hashed as bytes. */
struct python_frame {
    const char *code;
    const char *name; /* tells a code object from an earlier one at the same address */
    int64_t offset;   /* into its bytecode */
};

struct python_location {
    char function[128], file[512];
    uint32_t line;
};

/* Looks for an interpreter in this process. */
void python_open(void);
/* An address within the interpreter's machine code. */
const void *python_address(void);

/* With `checked`, every pointer is read through a system call, so that an invalid one cannot
 * crash. */
size_t python_walk(struct python_frame *frames, size_t max_count, bool checked);
void python_describe(const struct python_frame *frame, bool checked, struct python_location *place);
