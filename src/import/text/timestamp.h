/* Parses a log's timestamps into nanoseconds on that log's clock. */
#pragma once

#include "import/text/calendar.h"
#include "import/text/number.h"
#include "import/text/time_zone.h"

enum time_base {
    BASE_RELATIVE,    /* from an origin that the log does not give */
    BASE_TIME_OF_DAY, /* from a midnight */
    BASE_LOCAL,       /* since 1970, if the time zone is right */
    BASE_UTC,
};

struct timestamp_reader {
    const struct zone *zone;
    enum date_order order;
    enum decimal_mark mark;
    double unit_s; /* of a plain number; 0 to infer it from the magnitude */

    bool started;
    bool assumed_seconds;
    bool ambiguous; /* the last problem is an ambiguity that only the user can resolve */
    enum time_base base;
    int64_t last_ns;
};

/* Returns NULL on success, or else a phrase such as "has no unit". */
const char *timestamp_read(struct timestamp_reader *reader, const char *text, int64_t *t_ns);
/* Classifies a time in nanoseconds as Unix time or relative. */
enum time_base timestamp_base_of(int64_t t_ns);
/* Whether it can only be a time, whatever its column is called. */
bool timestamp_is_unmistakable(const char *text);
