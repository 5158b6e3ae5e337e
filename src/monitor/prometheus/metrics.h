#pragma once

#include "monitor/state.h"

/* Prometheus's text format. A value that is unknown is left out. After state_update_stats(). */
void metrics_print(const struct monitor_state *state, FILE *out);
