/* The profile's tables and their columns, described once for CSV, JSON and the cache. */
#pragma once

#include "report/profile.h"
#include "table/table.h"

enum table_id {
    TABLE_KERNELS,
    TABLE_GROUPS,
    TABLE_SENSORS,
    TABLE_PROCESSES,
    TABLE_HOSTS,
    TABLE_NOTES,
    TABLE_REGIONS,
    TABLE_WORK,
    TABLE_CALLPATHS,
    TABLE_LINES,
    TABLE_INSTANCES,
    TABLE_COUNT
};

struct table profile_table(const struct profile *profile, enum table_id id);

/* The run's fields, and the tables whose bits are set in `table_mask`. */
json_t *profile_to_json(const struct profile *profile, unsigned table_mask);
/* Takes over the JSON. */
struct profile *profile_from_json(json_t *json);
