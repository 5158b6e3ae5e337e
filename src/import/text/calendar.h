/* Parses dates and times of day, as loggers, `date` and spreadsheets write them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum date_order {
    ORDER_UNKNOWN,
    ORDER_DAY_FIRST,
    ORDER_MONTH_FIRST,
};

struct calendar_time {
    bool has_date, has_time, has_zone;
    bool order_is_ambiguous; /* as in 01/02/2024, which was read with the day first */
    int64_t seconds;         /* since 1970 on the clock that it shows, or since midnight */
    int64_t fraction_ns;
    int64_t zone_offset_s;
};

/* If `*order` is unknown, the first unambiguous date sets it. */
bool calendar_parse(const char *text, enum date_order *order, struct calendar_time *time);
