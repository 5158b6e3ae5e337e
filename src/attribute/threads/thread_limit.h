/* How many threads may fit sensors at once. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

#define ENV_THREADS "ERGTRACE_THREADS"

/* That variable, or else the number of cores that the process may run on. */
size_t thread_limit(void);
/* For a process that shares the cores with others of the same analysis: the default becomes 1. */
void thread_limit_share_cores(void);
/* Whether the variable is unset or valid. An invalid one has no effect. */
bool thread_limit_check(struct error *error);
