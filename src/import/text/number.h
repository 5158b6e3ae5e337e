#pragma once

#include <stdbool.h>
#include <stdint.h>

enum number_precision {
    NUMBER_EXACT,
    NUMBER_ROUNDED,
};

/* Reads an integer as a spreadsheet or a person may have written it: with grouped digits, with a
 * decimal point or comma, or with an exponent. Returns NULL, or what is wrong, to follow "which".
 */
const char *number_parse(const char *text, enum number_precision precision, int64_t *value);

/* What a lone mark before three digits is, as in 1,234. Elsewhere the number itself tells. */
enum decimal_mark {
    MARK_UNKNOWN,   /* a point is decimal; a comma is refused */
    MARK_AMBIGUOUS, /* both are refused */
    MARK_POINT,
    MARK_COMMA,
};

/* Reads a number with decimals, and points `unit` at what follows it. A long double holds
 * nanoseconds since 1970. Returns the same as number_parse(). */
const char *number_parse_real(const char *text, enum decimal_mark mark, long double *value,
                              const char **unit);
/* The mark that this number proves its writer to use, or MARK_UNKNOWN. */
enum decimal_mark number_shows_mark(const char *text);
/* False if it is too large for sums of such numbers to be safe. */
bool number_round(long double number, int64_t *value);
