#include "import/text/calendar.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "base/memory.h"
#include "import/text/time_zone.h"

#define DIGITS "0123456789"
#define MAX_YEAR 2096 /* times stay below TIME_MAX_NS */

struct date_parts {
    long numbers[3];
    size_t widths[3], count;
    long named_month;
    bool dotted;
};

static long parse_digits(const char **text, size_t max_digits)
{
    long number = 0;
    for (size_t i = 0; i < max_digits && isdigit((unsigned char)**text); i++)
        number = number * 10 + (*(*text)++ - '0');
    return number;
}

static const char *parse_fraction(const char *text, struct calendar_time *time)
{
    if (!*text || !strchr(".,:", *text) || !isdigit((unsigned char)text[1]))
        return text;
    int64_t place_ns = NS_PER_S;
    for (text++; isdigit((unsigned char)*text); text++)
        time->fraction_ns += (*text - '0') * (place_ns /= 10);
    return text;
}

static const char *skip_spaces(const char *text)
{
    for (size_t length = 1; length; text += length)
        length = *text == ' ' ? 1 : strncmp(text, "\u202f", 3) == 0 ? 3 : 0;
    return text;
}

/* Parses from the hour on, with or without separators. Returns the rest of the text, or NULL. */
static const char *parse_time(const char *text, struct calendar_time *time)
{
    long hour = parse_digits(&text, 2), second = 0;
    char mark = isdigit((unsigned char)*text) ? '\0' : *text;
    text += mark != '\0';
    if (strspn(text, DIGITS) < 2)
        return NULL;
    long minute = parse_digits(&text, 2);
    if (mark ? *text == mark && isdigit((unsigned char)text[1]) : isdigit((unsigned char)*text)) {
        text += mark != '\0';
        second = parse_digits(&text, 2);
        text = parse_fraction(text, time);
    }
    if (isdigit((unsigned char)*text) || (*text == '.' && isdigit((unsigned char)text[1])))
        return NULL;
    text = skip_spaces(text);
    if (strncasecmp(text, "am", 2) == 0 || strncasecmp(text, "pm", 2) == 0) {
        hour = hour % 12 + (tolower((unsigned char)*text) == 'p' ? 12 : 0);
        text = skip_spaces(text + 2);
    }
    const char *after_zone = zone_parse_offset(text, &time->zone_offset_s);
    time->has_zone = after_zone;
    time->has_time = true;
    time->seconds = hour * 3600 + minute * 60 + second;
    return hour < 24 && minute < 60 && second <= 60 ? after_zone ? after_zone : text : NULL;
}

static long month_named(const char *word, size_t length)
{
    static const char *const months[] = {"january",   "february", "march",    "april",
                                         "may",       "june",     "july",     "august",
                                         "september", "october",  "november", "december"};
    for (size_t i = 0; length >= 3 && i < COUNT_OF(months); i++)
        if (strncasecmp(word, months[i], length) == 0)
            return (long)i + 1;
    return 0;
}

/* Collects a date's numbers and month name. Skips other words, such as a weekday, or "CST", which
 * names three zones. */
static bool collect_parts(const char *text, const char *end, struct date_parts *parts)
{
    while (text < end) {
        size_t digits = MIN(strspn(text, DIGITS), (size_t)(end - text)), letters = 0;
        while (text + letters < end && isalpha((unsigned char)text[letters]))
            letters++;
        if (digits) {
            size_t width = digits == 8                                                 ? 4
                           : digits == 4 && parts->count == 1 && parts->widths[0] == 4 ? 2
                                                                                       : digits;
            if (parts->count == COUNT_OF(parts->numbers) || width > 4)
                return false;
            parts->widths[parts->count] = width;
            parts->numbers[parts->count++] = parse_digits(&text, width);
            continue;
        }
        long month = month_named(text, letters);
        parts->named_month = month ? month : parts->named_month;
        parts->dotted |= *text == '.';
        text += MAX(letters, 1);
    }
    return true;
}

static void order_day_and_month(const struct date_parts *parts, enum date_order *order,
                                struct tm *date, struct calendar_time *time)
{
    int first = (int)parts->numbers[0], second = (int)parts->numbers[1];
    if (*order == ORDER_UNKNOWN && (first > 12 || second > 12 || parts->dotted))
        *order = second > 12 ? ORDER_MONTH_FIRST : ORDER_DAY_FIRST;
    time->order_is_ambiguous = *order == ORDER_UNKNOWN && first != second;
    date->tm_mday = *order == ORDER_MONTH_FIRST ? second : first;
    date->tm_mon = (*order == ORDER_MONTH_FIRST ? first : second) - 1;
}

static bool add_date(const struct date_parts *parts, enum date_order *order,
                     struct calendar_time *time)
{
    if (parts->count != (parts->named_month ? 2 : 3))
        return false;
    bool year_first = parts->widths[0] == 4;
    size_t last = parts->count - 1, of_year = year_first ? 0 : last;
    long year = parts->numbers[of_year] + (parts->widths[of_year] == 2 ? 2000 : 0);
    struct tm date = {.tm_year = (int)year - 1900,
                      .tm_mon =
                          (int)(parts->named_month ? parts->named_month : parts->numbers[1]) - 1,
                      .tm_mday = (int)parts->numbers[year_first ? last : 0]};
    if (!year_first && !parts->named_month)
        order_day_and_month(parts, order, &date, time);
    struct tm given = date;
    time->seconds += timegm(&date);
    time->has_date = true;
    return year >= 1970 && year < MAX_YEAR && date.tm_mon == given.tm_mon &&
           date.tm_mday == given.tm_mday;
}

/* The hour is before the first colon or, as in file names, after an eight-digit date that begins
 * with the year. */
static const char *find_hour(const char *text)
{
    const char *hour = strchr(text, ':');
    if (hour) {
        for (size_t i = 0; i < 2 && hour > text && isdigit((unsigned char)hour[-1]); i++)
            hour--;
        return hour;
    }
    if (strspn(text, DIGITS) < 4)
        return NULL;
    size_t digits = 0;
    for (hour = text; *hour && (digits < 8 || !isdigit((unsigned char)*hour)); hour++)
        digits += isdigit((unsigned char)*hour) != 0;
    return *hour ? hour : NULL;
}

bool calendar_parse(const char *text, enum date_order *order, struct calendar_time *time)
{
    *time = (struct calendar_time){0};
    const char *end = text + strlen(text), *hour = find_hour(text);
    const char *rest = hour ? parse_time(hour, time) : end;
    struct date_parts parts = {0};
    if (!rest || !collect_parts(text, hour ? hour : end, &parts) ||
        !collect_parts(rest, end, &parts))
        return false;
    if (!parts.count)
        return time->has_time && hour == text && !*rest;
    return add_date(&parts, order, time);
}
