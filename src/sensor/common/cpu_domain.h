/* The names and the nesting of a CPU's parts, which must be the same whichever back end reads
 * them. An ID is also the label. */
#pragma once

#include "sensor/sensor.h"

#define UNDIVIDED (-1) /* for `die`, a whole package; for `socket`, all of them */
#define RAPL_POLL_NS (20 * NS_PER_MS)

/* `scope` is a package, a part of one, DRAM, a module, the platform or the node. */
struct sensor_info cpu_domain(const char *scope, int socket, int die);
