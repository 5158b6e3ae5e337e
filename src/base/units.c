#include "base/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

bool parse_duration(const char *text, int64_t *duration_ns, struct error *error)
{
    static const struct {
        const char *suffix;
        double ns;
    } units[] = {{"", 1e9},   {"ns", 1},     {"us", 1e3},   {"ms", 1e6},   {"s", 1e9},
                 {"m", 6e10}, {"min", 6e10}, {"h", 3.6e12}, {"d", 8.64e13}};
    const double max_ns = 1e18;
    char *suffix;
    double count = strtod(text, &suffix);
    for (size_t i = 0; suffix != text && i < COUNT_OF(units); i++) {
        double ns = count * units[i].ns;
        if (strcmp(suffix, units[i].suffix) == 0 && ns >= 0 && ns <= max_ns) {
            *duration_ns = llround(ns);
            return true;
        }
    }
    return error_set(error, "'%s' is not a length of time; write it like 250ms, 30s, 10m or 2h",
                     text);
}

bool parse_percent(const char *text, double *percent, struct error *error)
{
    char *suffix;
    *percent = strtod(text, &suffix);
    if (suffix != text && (!*suffix || strcmp(suffix, "%") == 0) && *percent > 0 && *percent <= 100)
        return true;
    return error_set(error, "'%s' is not a percentage; give one above 0 and up to 100", text);
}

struct scale {
    const char *prefix;
    double factor;
    int decimals;
};

static struct scale scale_of(double value)
{
    static const char *const prefixes[] = {"p", "n", "u", "m", "", "k", "M", "G", "T"};
    if (value == 0)
        return (struct scale){"", 1, 0};
    double size = fabs(value) * 1e12, factor = 1e-12;
    size_t step = 0;
    for (; size >= 999.5 && step + 1 < COUNT_OF(prefixes); step++) {
        size /= 1e3;
        factor *= 1e3;
    }
    return (struct scale){prefixes[step], factor, (size < 99.95) + (size < 9.995)};
}

struct formatted format_si(double value, const char *unit)
{
    struct formatted out = {""};
    struct scale scale = scale_of(value);
    if (isfinite(value))
        snprintf(out.text, sizeof out.text, "%.*f %s%s", scale.decimals, value / scale.factor,
                 scale.prefix, unit);
    return out;
}

struct formatted format_margin(double margin, double value)
{
    struct formatted out;
    struct scale scale = scale_of(value);
    /* Rounded up, so that a margin never reads as zero. */
    double last_digit = pow(10, -scale.decimals);
    snprintf(out.text, sizeof out.text, "%.*f", scale.decimals,
             ceil(margin / scale.factor / last_digit) * last_digit);
    return out;
}

struct formatted format_seconds(double seconds)
{
    if (!(seconds >= 999.5))
        return format_si(seconds, "s");
    struct formatted out;
    bool hours = seconds >= 7200;
    snprintf(out.text, sizeof out.text, "%.1f %s", seconds / (hours ? 3600 : 60),
             hours ? "h" : "min");
    return out;
}

struct formatted format_count(uint64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    struct formatted out = {""};
    for (int from = 0, to = 0; from < length; from++) {
        if (from && (length - from) % 3 == 0)
            out.text[to++] = ',';
        out.text[to++] = digits[from];
    }
    return out;
}
