#include "import/text/time_zone.h"

#include <ctype.h>
#include <time.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"

#define DAY_S 86400

const char *zone_parse_offset(const char *text, int64_t *offset_s)
{
    const char *start = text;
    *offset_s = 0;
    if (*text == 'Z' && !isalpha((unsigned char)text[1]))
        return text + 1;
    if (text_starts_with(text, "UTC") || text_starts_with(text, "GMT"))
        text += strlen("UTC");
    if ((*text != '+' && *text != '-') || !isdigit((unsigned char)text[1]))
        return text == start ? NULL : text;
    char *end;
    long hours = strtol(text + 1, &end, 10), minutes = 0;
    if (end - text > 3) {
        minutes = hours % 100;
        hours /= 100;
    } else if (*end == ':' && isdigit((unsigned char)end[1])) {
        minutes = strtol(end + 1, &end, 10);
    }
    if (hours > 14 || minutes > 59)
        return NULL;
    *offset_s = (*text == '-' ? -60 : 60) * (hours * 60 + minutes);
    return end;
}

bool zone_parse(const char *text, struct zone *zone, struct error *error)
{
    *zone = (struct zone){.name = text};
    const char *rest = zone_parse_offset(text_equal(text, "utc") ? "UTC" : text, &zone->offset_s);
    zone->fixed = rest && !*rest;
    /* The C library silently treats an unknown name as UTC, so check that the zone's file
     * exists. */
    const char *folder = getenv("TZDIR");
    char *path = new_string("%s/%s", folder ? folder : "/usr/share/zoneinfo", text);
    bool known = zone->fixed || (access(path, R_OK) == 0 && access(path, X_OK) != 0);
    free(path);
    return known || error_set(error,
                              "this machine knows no time zone '%s'; give a name such as "
                              "Europe/Paris, or an offset such as +02:00",
                              text);
}

/* The C library has one zone at a time. */
static void select_zone(const char *name)
{
    static const char *selected;
    static char *own;
    if (name == selected)
        return;
    if (!selected) {
        const char *variable = getenv("TZ");
        free(own);
        own = variable ? copy_string(variable) : NULL;
    }
    selected = name;
    if (name || own)
        setenv("TZ", name ? name : own, 1);
    else
        unsetenv("TZ");
    tzset();
}

int64_t zone_offset_s(const struct zone *zone, int64_t utc_s)
{
    if (zone->fixed)
        return zone->offset_s;
    select_zone(zone->name);
    struct tm local;
    return localtime_r(&(time_t){utc_s}, &local) ? local.tm_gmtoff : 0;
}

int64_t zone_to_utc_s(const struct zone *zone, int64_t local_s, int64_t near_utc_s)
{
    int64_t by_old_s = local_s - zone_offset_s(zone, local_s - DAY_S);
    int64_t by_new_s = local_s - zone_offset_s(zone, local_s + DAY_S);
    if (by_old_s == by_new_s || by_new_s + zone_offset_s(zone, by_new_s) != local_s)
        return by_old_s;
    if (by_old_s + zone_offset_s(zone, by_old_s) != local_s)
        return by_new_s;
    return llabs(by_old_s - near_utc_s) <= llabs(by_new_s - near_utc_s) ? by_old_s : by_new_s;
}
