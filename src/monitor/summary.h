#pragma once

#include "monitor/state.h"

/* The rate that was achieved, and what each sensor measured. After state_update_stats(). */
void summary_print(const struct monitor_state *state, int64_t end_ns, FILE *out);
