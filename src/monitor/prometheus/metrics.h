/* The monitor's metrics, in Prometheus's text format. */
#pragma once

#include "monitor/state.h"

/* Unknown values are left out. Call state_update_stats() first. */
void metrics_print(const struct monitor_state *state, FILE *out);
