/* Which of a host's sensors add up to its energy, with every joule counted once. */
#pragma once

#include "base/units.h"
#include "power/sensor_stats.h"

#define UNUSED_ROLE_TEXT "unused"
#define TOTAL_ROW "[total]" /* the name of the sum in a table */

/* Sets each sensor's role, domain and container, after sensor_stats_finish(). */
void sensor_roles_assign(struct sensor_stats *sensors, size_t count);
/* Such as "counted", "in cpu0" or "unused". */
struct formatted sensor_role_text(const struct sensor_stats *sensor);
