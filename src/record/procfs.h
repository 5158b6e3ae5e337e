/* Reads the state, arguments and environment of processes from /proc. */
#pragma once

#include <sys/types.h>

#include "base/vec.h"

/* A zombie is dead, unless it is only the main thread that has left. */
bool process_is_alive(pid_t pid);
/* Empty if they cannot be read. */
string_vec process_arguments(pid_t pid);
/* The value that the nearest ancestor with this option was given for it, or NULL. */
char *ancestor_option(const char *option);

/* These read the environment that a process started with, which identifies the program's
 * descendants. */
bool process_has_variable(pid_t pid, const char *name, const char *value);
bool any_process_has_variable(const char *name, const char *value);
