#include "import/settings.h"

#include <sys/stat.h>

#include "base/text.h"
#include "base/units.h"

#define MAX_GPUS 1024

static bool parse_offset(const char *text, int64_t *offset_ns, struct error *error)
{
    bool parsed = parse_duration(text + (*text == '-' || *text == '+'), offset_ns, error);
    *offset_ns *= *text == '-' ? -1 : 1;
    return parsed;
}

static bool parse_start(const char *text, struct calendar_time *start, struct error *error)
{
    enum date_order order = ORDER_UNKNOWN;
    return (calendar_parse(text, &order, start) && start->has_date && !start->order_is_ambiguous) ||
           error_set(error, "--start needs a time such as '2025-12-22 21:06:00', not '%s'", text);
}

static bool parse_gpus(const char *text, size_t *gpus, struct error *error)
{
    char *end;
    *gpus = strtoul(text, &end, 10);
    return (!*end && *gpus >= 1 && *gpus <= MAX_GPUS) ||
           error_set(error, "--gpus needs the number of GPUs, not '%s'", text);
}

static bool apply(struct settings *settings, enum setting setting, const char *value,
                  struct error *error)
{
    switch (setting) {
    case SETTING_TIMEZONE:
        return zone_parse(value, &settings->zone, error);
    case SETTING_DATE_ORDER:
        settings->date_order = text_equal(value, "dmy") ? ORDER_DAY_FIRST : ORDER_MONTH_FIRST;
        return text_equal(value, "dmy") || text_equal(value, "mdy") ||
               error_set(error, "--date-order is dmy or mdy, not '%s'", value);
    case SETTING_START:
        return parse_start(value, &settings->start, error);
    case SETTING_OFFSET:
        return parse_offset(value, &settings->offset_ns, error);
    case SETTING_INTERVAL:
        return parse_duration(value, &settings->interval_ns, error) &&
               (settings->interval_ns > 0 || error_set(error, "--interval must be above 0"));
    case SETTING_COLUMNS:
        settings->columns = value;
        return true;
    case SETTING_DECIMAL:
        settings->mark = text_equal(value, ",") ? MARK_COMMA : MARK_POINT;
        return text_equal(value, ",") || text_equal(value, ".") ||
               error_set(error, "--decimal is '.' or ',', not '%s'", value);
    case SETTING_GPUS:
        return parse_gpus(value, &settings->gpus, error);
    case SETTING_VISIBLE_DEVICES:
        settings->visible_devices = value;
        return true;
    default:
        settings->host = value;
        return true;
    }
}

/* Whether the first `length` characters of `name` match whole components of the path: all of it,
 * its base name, or a folder above it. */
static bool names_path(const char *name, size_t length, const char *path)
{
    while (length > 1 && name[length - 1] == '/')
        length--;
    for (const char *part = path; length && part; part = strchr(part + 1, '/')) {
        part += *part == '/' && *name != '/';
        if (strncmp(part, name, length) == 0 && (!part[length] || part[length] == '/'))
            return true;
        if (!*part)
            break;
    }
    return false;
}

static bool names_any(const char *name, size_t length, char *const *paths)
{
    bool named = false;
    for (; *paths && !named; paths++) {
        char *within = new_string("%s/%.*s", *paths, (int)length, name);
        char *itself = new_string("%.*s", (int)length, name);
        struct stat status;
        named = names_path(name, length, *paths) || stat(within, &status) == 0 ||
                (text_starts_with(itself, *paths) && stat(itself, &status) == 0);
        free(within);
        free(itself);
    }
    return named;
}

bool settings_check(const struct raw_settings *given, char *const *paths, struct error *error)
{
    for (enum setting setting = 0; setting < SETTING_COUNT; setting++)
        VEC_EACH (text, &given->values[setting]) {
            const char *equals = strrchr(*text, '=');
            if (equals && !names_any(*text, (size_t)(equals - *text), paths))
                return error_set(error, "'%s' is for a file that is not being imported", *text);
            if (!apply(&(struct settings){0}, setting, equals ? equals + 1 : *text, error))
                return false;
        }
    return true;
}

struct settings settings_for(const struct raw_settings *given, const char *path)
{
    struct settings settings = {0};
    struct error none = {""};
    for (enum setting setting = 0; setting < SETTING_COUNT; setting++) {
        const char *common = NULL, *own = NULL;
        VEC_EACH (text, &given->values[setting]) {
            const char *equals = strrchr(*text, '=');
            if (!equals)
                common = *text;
            else if (names_path(*text, (size_t)(equals - *text), path))
                own = equals + 1;
        }
        if (own || common)
            apply(&settings, setting, own ? own : common, &none);
        settings.offset_is_per_file |= own && setting == SETTING_OFFSET;
    }
    return settings;
}
