/* The files that a command line may run, found without running any of it. */
#pragma once

#include "base/vec.h"

/* Any word may be the program, since it can follow `env`, `numactl` or `sh -c`. So this gives each
 * word that names a regular file, and the first file of that name on PATH. */
string_vec command_files(char *const *command);
/* Returns a descriptor, or -1. It opens only regular files: opening a pipe or a device could take
 * input away from the program. */
int open_regular_file(const char *path, size_t *size);
