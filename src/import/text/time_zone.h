/* Time zones, for logs whose times name none. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* A zeroed struct is this machine's zone. */
struct zone {
    const char *name;
    bool fixed;
    int64_t offset_s; /* east of Greenwich, if it is fixed */
};

/* Reads "Europe/Paris", "UTC" or "+05:30". The text must outlive the zone. */
bool zone_parse(const char *text, struct zone *zone, struct error *error);
/* Reads "Z", "UTC", "+02", "-0800" or "GMT+5:30". Returns what follows, or NULL. */
const char *zone_parse_offset(const char *text, int64_t *offset_s);

int64_t zone_offset_s(const struct zone *zone, int64_t utc_s);
/* One hour occurs twice when summer time ends. This returns the occurrence nearer to
 * `near_utc_s`. */
int64_t zone_to_utc_s(const struct zone *zone, int64_t local_s, int64_t near_utc_s);
