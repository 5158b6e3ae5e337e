#include "import/text/timestamp.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"

#define DAY_NS (86400 * NS_PER_S)
/* A number in this range (the years 2001 to 2062) is read as Unix time. A clock that counts from
 * boot stays below it. */
#define EARLIEST_EPOCH_S 1e9L
#define LATEST_EPOCH_S 2.9e9L
#define MAX_FIRST_ROW_S 100 /* a smaller first time with no unit is read as seconds */

enum time_base timestamp_base_of(int64_t t_ns)
{
    return (long double)t_ns >= EARLIEST_EPOCH_S * 1e9L ? BASE_UTC : BASE_RELATIVE;
}

static const char *find_unit(struct timestamp_reader *reader, long double number)
{
    static const double units_s[] = {1, 1e-3, 1e-6, 1e-9};
    for (size_t i = 0; i < COUNT_OF(units_s); i++)
        if (number * units_s[i] >= EARLIEST_EPOCH_S && number * units_s[i] < LATEST_EPOCH_S)
            reader->unit_s = units_s[i];
    reader->assumed_seconds = !reader->unit_s && fabsl(number) < MAX_FIRST_ROW_S;
    reader->unit_s = reader->assumed_seconds ? 1 : reader->unit_s;
    reader->ambiguous = !reader->unit_s;
    return reader->ambiguous ? "has no unit; name the column time_s, time_ms, time_us, time_ns or, "
                               "for a spreadsheet's dates, time_days, with --columns"
                             : NULL;
}

static const char *read_number(struct timestamp_reader *reader, const char *text,
                               long double number, int64_t *t_ns, enum time_base *base)
{
    const char *problem = reader->unit_s ? NULL : find_unit(reader, number);
    if (problem)
        return problem;
    /* Spreadsheets count local days from 30 December 1899. */
    const long double days_to_1970 = 25569;
    bool serial = reader->unit_s * 1e9 == (double)DAY_NS && number > days_to_1970;
    if (!number_round((number - (serial ? days_to_1970 : 0)) * roundl(reader->unit_s * 1e9L), t_ns))
        return "is too large; is the unit right?";
    *base = serial ? BASE_LOCAL : timestamp_base_of(*t_ns);
    const size_t digits_of_a_second = 11;
    reader->ambiguous =
        *base == BASE_UTC && strpbrk(text, "eE") && strcspn(text, "eE") < digits_of_a_second;
    return reader->ambiguous ? "has lost digits; save the column as plain numbers or as text"
                             : NULL;
}

static const char *read_calendar(struct timestamp_reader *reader, const char *text, int64_t *t_ns,
                                 enum time_base *base)
{
    struct calendar_time time;
    if (!calendar_parse(text, &reader->order, &time))
        return "is no time that ergtrace knows; write it as 2025-12-22 21:06:00.162";
    reader->ambiguous = time.order_is_ambiguous;
    if (time.order_is_ambiguous)
        return "may begin with the day or the month; give --date-order dmy or --date-order mdy";
    if (!time.has_time)
        return "has no time of day; save it again with the time, to the millisecond";
    *t_ns = (time.seconds - time.zone_offset_s * time.has_date) * NS_PER_S + time.fraction_ns;
    *base = !time.has_date ? BASE_TIME_OF_DAY : time.has_zone ? BASE_UTC : BASE_LOCAL;
    return NULL;
}

static int64_t to_absolute_ns(const struct timestamp_reader *reader, enum time_base base,
                              int64_t t_ns)
{
    if (base == BASE_LOCAL)
        return zone_to_utc_s(reader->zone, t_ns / NS_PER_S, reader->last_ns / NS_PER_S) * NS_PER_S +
               t_ns % NS_PER_S;
    if (base == BASE_TIME_OF_DAY && reader->started)
        return t_ns + DAY_NS * llround((double)(reader->last_ns - t_ns) / (double)DAY_NS);
    return t_ns;
}

const char *timestamp_read(struct timestamp_reader *reader, const char *text, int64_t *t_ns)
{
    long double number;
    const char *rest = "";
    enum time_base base;
    reader->ambiguous = false;
    const char *problem = number_parse_real(text, reader->mark, &number, &rest);
    const size_t compact_digits = 14; /* 20251222210600 */
    bool compact = !reader->unit_s && strspn(text, "0123456789") == compact_digits;
    if (!problem && !*rest && !compact)
        problem = read_number(reader, text, number, t_ns, &base);
    else if (!problem || text[strspn(text, "0123456789.,")] || strlen(text) > 7)
        problem = read_calendar(reader, text, t_ns, &base);
    if (problem)
        return problem;
    if (reader->started && base != reader->base && MIN(base, reader->base) < BASE_LOCAL)
        return "is not the kind of time that the rows above have";
    *t_ns = reader->last_ns = to_absolute_ns(reader, base, *t_ns);
    reader->base = reader->started ? MIN(base, reader->base) : base;
    reader->started = true;
    return NULL;
}

bool timestamp_is_unmistakable(const char *text)
{
    enum date_order order = ORDER_UNKNOWN;
    struct calendar_time time;
    if (calendar_parse(text, &order, &time) && time.has_time)
        return time.has_date || strchr(text, ':') != strrchr(text, ':');
    struct timestamp_reader reader = {&(struct zone){.fixed = true}, .mark = MARK_POINT};
    int64_t t_ns;
    return !timestamp_read(&reader, text, &t_ns) && reader.base == BASE_UTC;
}
