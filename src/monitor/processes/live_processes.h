/* The live view's lines about the GPUs' processes. */
#pragma once

#include "monitor/state.h"
#include "table/terminal/screen.h"

/* How many lines they take, which is 0 if no process runs or `room` is too small. */
int live_processes_height(const struct monitor_state *state, int room);
void live_processes_print(struct screen *screen, const struct monitor_state *state, int height);
