/* libunwind, made fit to run inside any program and in a signal handler. */
#pragma once

#include <stdbool.h>

/* Returns false, with a note, if there is none. Call it once. */
bool unwinder_open(void);
/* Gives the return addresses, the innermost first, and their number. */
int unwinder_backtrace(void **addresses, int max_count);

/* Unwinding and spelling take the loader's lock. A fork() would leave it locked in the child, and
 * dlclose() frees memory under it. So they go between these two, if the first returns true. */
bool unwinder_enter(bool in_handler);
void unwinder_leave(void);
/* Keeps handlers out meanwhile. */
void unwinder_pause(void);
void unwinder_resume(void);
