/* Parses numbers in any locale's notation, and refuses those that are ambiguous. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum number_precision {
    NUMBER_EXACT,
    NUMBER_ROUNDED,
};

/* Parses an integer as a spreadsheet or a person may have written it: with grouped digits, a
 * decimal point or comma, or an exponent. Returns NULL on success, or else a phrase such as "is too
 * large". */
const char *number_parse(const char *text, enum number_precision precision, int64_t *value);

/* How to read a single separator before three digits, as in 1,234. All other numbers are
 * unambiguous. */
enum decimal_mark {
    MARK_UNKNOWN,   /* a point is decimal; a comma is refused */
    MARK_AMBIGUOUS, /* both are refused */
    MARK_POINT,
    MARK_COMMA,
};

/* Parses a real number, and points `unit` at the text after it. A long double can hold nanoseconds
 * since 1970. Returns the same as number_parse(). */
const char *number_parse_real(const char *text, enum decimal_mark mark, long double *value,
                              const char **unit);
/* The decimal mark that this number implies, or MARK_UNKNOWN. */
enum decimal_mark number_shows_mark(const char *text);
/* Returns false if the number is so large that sums could overflow. */
bool number_round(long double number, int64_t *value);
