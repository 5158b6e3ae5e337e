/* Maps addresses in a program or library to functions and source lines, from the file on disk. */
#pragma once

#include "base/error.h"
#include "symbol/frame.h"

/* Fails unless the file has this build ID, in hexadecimal. An empty ID matches any file. */
struct host_code *host_code_open(const char *path, const char *build_id, struct error *error);
/* Appends at least one frame. The address is that of the file, before any relocation. */
void host_code_look_up(struct host_code *code, uint64_t address, frame_vec *frames);
void host_code_close(struct host_code *code);
