/* The one error convention: a function that can fail returns false or NULL and fills an error. */
#pragma once

#include <stdbool.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, format_index + 1)))

struct error {
    char message[1024]; /* the cause, then the remedy; empty while nothing has failed */
};

/* Does nothing if an error is already set. Returns false, so that a caller can `return
 * error_set(...)`. */
PRINTF_LIKE(2) bool error_set(struct error *error, const char *format, ...);

static inline bool error_is_set(const struct error *error)
{
    return error->message[0] != '\0';
}
