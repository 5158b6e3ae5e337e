/* Parses and formats durations, percentages, counts and SI quantities. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* Returned by value, so that `format_x(...).text` can be an argument of printf. */
struct formatted {
    char text[48];
};

/* Reads "250ms", "1.5s", "10m" or "2h". A bare number is seconds. */
bool parse_duration(const char *text, int64_t *duration_ns, struct error *error);
/* Reads "10" or "10%". */
bool parse_percent(const char *text, double *percent, struct error *error);

/* Three significant digits with an SI prefix: "5.31 kJ", "980 ms". NaN gives "". */
struct formatted format_si(double value, const char *unit);
/* `margin` with the prefix and decimals that format_si() gives `value`, and no unit. */
struct formatted format_margin(double margin, double value);
struct formatted format_seconds(double seconds);
/* "48,000" */
struct formatted format_count(uint64_t count);
