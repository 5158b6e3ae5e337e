/* Maps the instructions of a cubin compiled with -lineinfo to functions and source lines. */
#pragma once

#include <stddef.h>

#include "symbol/frame.h"

/* Copies the bytes. Returns NULL if they have no line table. */
struct device_code *device_code_open(const void *bytes, size_t size);
/* Appends the instruction's frames, or nothing if they are unknown. */
void device_code_look_up(const struct device_code *code, const char *function, uint64_t offset,
                         frame_vec *frames);
void device_code_close(struct device_code *code);
