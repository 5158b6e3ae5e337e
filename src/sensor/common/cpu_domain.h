/* The names and nesting of a CPU's power domains, which must be the same for every back end. A
 * domain's ID is also its label. */
#pragma once

#include "sensor/sensor.h"

#define UNDIVIDED (-1) /* for `die`, a whole package; for `socket`, all of them */
#define RAPL_POLL_NS (20 * NS_PER_MS)

/* `scope` is any but a GPU's: package, core, uncore, DRAM, module, platform or node. */
struct sensor_info cpu_domain(const char *scope, int socket, int die);
