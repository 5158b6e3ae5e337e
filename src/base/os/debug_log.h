/* The log that ERGTRACE_LOG=debug turns on, for the tool and for the probes in the user's program.
 * docs/troubleshooting.md describes its lines and where they go. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

#define ENV_LOG "ERGTRACE_LOG"
#define ENV_LOG_FILE "ERGTRACE_LOG_FILE"

extern bool debug_log_is_on;

/* Reads the variables. Call it once, before any thread logs. `rank` is negative outside a job.
 * `in_program` is true for a probe. Returns false, and leaves the log off, if ERGTRACE_LOG has an
 * unknown value. */
bool debug_log_open(long rank, bool in_program);
/* Returns whether a line can be written now, and sets errno if not. */
bool debug_log_is_writable(void);
/* Sets the variables that give a child process the same log. */
void debug_log_export(void);

/* Writes one line. The arguments are not evaluated while the log is off. It keeps errno, and is
 * safe after fork() and in a signal handler. Formats: %s (escaped), %m, and %d and %u with an
 * optional l or z. */
#define DEBUG_LOG(component, ...)                                                                  \
    (__builtin_expect(debug_log_is_on, false) ? debug_log_write(component, __VA_ARGS__) : (void)0)

PRINTF_LIKE(2)
__attribute__((cold)) void debug_log_write(const char *component, const char *format, ...);
