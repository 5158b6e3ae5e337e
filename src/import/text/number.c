#include "import/text/number.h"

#include <ctype.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>

#include "base/memory.h"
#include "base/text.h"

#define NOT_A_NUMBER "is not a number; write plain digits"
#define TOO_LARGE "is too large; is the unit right?"
#define MAX_MAGNITUDE INT64_C(4000000000000000000)
#define DIGITS "0123456789"

/* The length of a separator that can only group digits, such as a space or an apostrophe; or 0. */
static size_t spacing_length(const char *text)
{
    static const char *const marks[] = {" ", "'", "_", "\u00a0", "\u202f", "\u2019", "\xa0"};
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (text_starts_with(text, marks[i]))
            return strlen(marks[i]);
    return 0;
}

/* The length of the grouping separator at `text`, or 0. A point or comma groups digits if it occurs
 * twice or precedes the other one, or if three digits follow it in a number known to be an
 * integer. */
static size_t grouping_length(const char *text, char *mark_used, enum number_precision precision)
{
    bool punctuation = *text == '.' || *text == ',';
    size_t length = punctuation ? 1 : spacing_length(text);
    size_t digits = length ? strspn(text + length, DIGITS) : 0;
    bool more_marks = text[length + digits] == '.' || text[length + digits] == ',';
    if (digits != 3 && !(digits == 2 && *text == ',' && text[3] == ','))
        return 0;
    if (*mark_used ? *mark_used != *text
                   : punctuation && !more_marks &&
                         (precision != NUMBER_EXACT || text[4] || text_equal(text, ".000")))
        return 0;
    *mark_used = *text;
    return length;
}

static const char *parse_exponent(const char *text, enum number_precision precision, int64_t *value)
{
    char copy[64], *end;
    snprintf(copy, sizeof copy, "%s", text);
    char *comma = strchr(copy, ',');
    if (comma)
        *comma = '.';
    long double number = strtold(copy, &end);
    if (*end || end == copy)
        return NOT_A_NUMBER;
    if (!(fabsl(number) < (long double)MAX_MAGNITUDE))
        return TOO_LARGE;
    *value = llroundl(number);
    /* A spreadsheet that displays 1.23E+09 also saves only those digits. */
    double shown_digits = (double)strcspn(copy, "eE") - 1;
    if (precision == NUMBER_EXACT && number != 0 && shown_digits < log10(fabs((double)number)))
        return "has lost digits; save the column as plain numbers or as text";
    return NULL;
}

const char *number_parse(const char *text, enum number_precision precision, int64_t *value)
{
    if (strpbrk(text, "eE"))
        return parse_exponent(text, precision, value);
    bool negative = *text == '-';
    text += negative || *text == '+';
    if (!isdigit((unsigned char)*text))
        return NOT_A_NUMBER;

    int64_t whole = 0;
    char mark_used = '\0';
    const char *first = text;
    while (isdigit((unsigned char)*text)) {
        if (whole >= MAX_MAGNITUDE / 10)
            return TOO_LARGE;
        whole = whole * 10 + (*text++ - '0');
        if (*text && !isdigit((unsigned char)*text) && (mark_used || text - first <= 3))
            text += grouping_length(text, &mark_used, precision);
    }
    if (*text == '.' || *text == ',') {
        size_t decimals = strspn(text + 1, DIGITS);
        if (decimals == 3 && !mark_used && text - first <= 3 && whole && !text_equal(text, ".000"))
            return "could have thousands or decimals; write it without the mark";
        if (precision == NUMBER_EXACT && strspn(text + 1, "0") < decimals)
            return "is not a whole number; is the unit right?";
        whole += decimals && text[1] >= '5';
        text += 1 + decimals;
    }
    *value = negative ? -whole : whole;
    return *text ? NOT_A_NUMBER : NULL;
}

/* A number's digits, and the last point or comma among them. */
struct digits {
    char text[64];
    size_t count, before_mark;
    char mark;
    bool mark_repeats, grouped_before;
    const char *end;
};

static bool scan_digits(const char *text, struct digits *digits)
{
    *digits = (struct digits){.end = text};
    for (const char *c = text; digits->count + 1 < sizeof digits->text; digits->end = c) {
        bool punctuation = *c == '.' || *c == ',';
        size_t spacing = isdigit((unsigned char)*c) || punctuation ? 0 : spacing_length(c);
        if (isdigit((unsigned char)*c)) {
            digits->text[digits->count++] = *c++;
        } else if (punctuation && isdigit((unsigned char)c[1])) {
            size_t group = digits->count - digits->before_mark;
            if (digits->mark && group != 3 && group != 2)
                return false;
            digits->mark_repeats = digits->mark == *c;
            digits->grouped_before |= digits->mark != '\0';
            digits->mark = *c++;
            digits->before_mark = digits->count;
        } else if (spacing && digits->count && !digits->mark && strspn(c + spacing, DIGITS) == 3) {
            c += spacing;
        } else {
            break;
        }
    }
    return digits->count && (!digits->mark_repeats || digits->count - digits->before_mark == 3);
}

static bool mark_is_ambiguous(const struct digits *digits)
{
    return digits->mark && !digits->grouped_before && digits->count - digits->before_mark == 3 &&
           digits->before_mark >= 1 && digits->before_mark <= 3 && digits->text[0] != '0' &&
           tolower((unsigned char)*digits->end) != 'e';
}

enum decimal_mark number_shows_mark(const char *text)
{
    struct digits digits;
    if (!scan_digits(text, &digits) || !digits.mark || mark_is_ambiguous(&digits))
        return MARK_UNKNOWN;
    return (digits.mark == '.') != digits.mark_repeats ? MARK_POINT : MARK_COMMA;
}

const char *number_parse_real(const char *text, enum decimal_mark mark, long double *value,
                              const char **unit)
{
    bool negative = *text == '-';
    struct digits digits;
    if (!scan_digits(text + (negative || *text == '+'), &digits))
        return NOT_A_NUMBER;
    bool decimal = digits.mark && !digits.mark_repeats;
    if (mark_is_ambiguous(&digits)) {
        if (mark == MARK_AMBIGUOUS || (mark == MARK_UNKNOWN && digits.mark == ','))
            return "could have thousands or decimals; say which mark is decimal with --decimal";
        decimal = (digits.mark == ',') == (mark == MARK_COMMA);
    }
    long exponent = 0;
    *unit = digits.end;
    if (tolower((unsigned char)**unit) == 'e' && (*unit)[1] && strchr("+-" DIGITS, (*unit)[1])) {
        char *end;
        exponent = strtol(*unit + 1, &end, 10);
        exponent = CLAMP(exponent, -999, 999);
        *unit = end;
    }
    exponent -= decimal ? (long)(digits.count - digits.before_mark) : 0;
    long double whole = 0, scale = 1;
    for (size_t i = 0; i < digits.count; i++)
        whole = whole * 10 + (digits.text[i] - '0');
    for (long i = 0; i < labs(exponent); i++)
        scale *= 10;
    *value = (negative ? -1 : 1) * (exponent < 0 ? whole / scale : whole * scale);
    *unit += isalpha((unsigned char)**unit) || !**unit ? 0 : spacing_length(*unit);
    return NULL;
}

bool number_round(long double number, int64_t *value)
{
    bool fits = fabsl(number) < (long double)MAX_MAGNITUDE;
    *value = fits ? llroundl(number) : 0;
    return fits;
}
