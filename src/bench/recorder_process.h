/* The child `ergtrace record` that runs a benchmark. It ends with this process, even after kill -9,
 * so that no GPU is left under load. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

#define NO_JOURNAL (-1)

/* Returns -1 on failure. */
pid_t recorder_process_start(char *const *command, int journal_fd, struct error *error);
/* Returns its status as a shell gives it. */
int recorder_process_wait(pid_t pid);
