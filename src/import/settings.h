/* The options of `import`, which supply what a log does not say about itself. */
#pragma once

#include "base/vec.h"
#include "import/text/calendar.h"
#include "import/text/number.h"
#include "import/text/time_zone.h"

enum setting {
    SETTING_TIMEZONE,
    SETTING_DATE_ORDER,
    SETTING_START,
    SETTING_OFFSET,
    SETTING_INTERVAL,
    SETTING_COLUMNS,
    SETTING_DECIMAL,
    SETTING_GPUS,
    SETTING_VISIBLE_DEVICES,
    SETTING_HOST,
    SETTING_COUNT
};

/* As typed: VALUE for all files, or FILE=VALUE for one. */
struct raw_settings {
    string_vec values[SETTING_COUNT];
};

/* Zero or NULL where nothing was said. */
struct settings {
    struct zone zone;
    enum date_order date_order;
    struct calendar_time start;
    int64_t offset_ns, interval_ns;
    bool offset_is_per_file; /* given for this file by name */
    enum decimal_mark mark;
    size_t gpus;
    const char *columns, *visible_devices, *host;
};

/* Checks that every value parses, and that every FILE is one of the paths or may lie within one. */
bool settings_check(const struct raw_settings *given, char *const *paths, struct error *error);
/* The settings of one file. Call settings_check() first. Strings point into `given`. */
struct settings settings_for(const struct raw_settings *given, const char *path);
