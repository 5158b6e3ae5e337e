/* The monitor's JSON lines: one for each sensor and, once a second, one for each GPU process. */
#pragma once

#include <stdio.h>

#include "monitor/state.h"

/* `processes_ns` is when the processes were last written, and starts at 0. */
void json_rows_print(const struct monitor_state *state, int64_t *processes_ns, FILE *out);
